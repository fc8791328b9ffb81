#!/usr/bin/python
from ansible.module_utils.basic import AnsibleModule

try:
    from thing import VERSION
except ImportError:
    VERSION = None
AnsibleModule({}).exit_json(stdout=str(VERSION))
