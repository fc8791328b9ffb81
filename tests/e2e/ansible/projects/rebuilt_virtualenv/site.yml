# A virtualenv that is the interpreter can get a package, and be rebuilt without it.
- hosts: host
  vars: {inside: "{{ homes }}/deploy/env/bin/python"}
  tasks:
    - command: python3 -m venv --without-pip env
    - {probe: {}, vars: {ansible_python_interpreter: "{{ inside }}"}}
    - shell: echo 'VERSION = 1' >$(echo env/lib/*/site-packages)/thing.py
    - {probe: {}, vars: {ansible_python_interpreter: "{{ inside }}"}}
    - command: python3 -m venv --clear --without-pip env
    - {probe: {}, vars: {ansible_python_interpreter: "{{ inside }}"}}
    - file: {path: env, state: absent}
