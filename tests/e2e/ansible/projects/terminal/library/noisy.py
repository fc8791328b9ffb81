import sys

from ansible.module_utils.basic import AnsibleModule

AnsibleModule({})
print("no result", file=sys.stderr)
sys.exit(3)
