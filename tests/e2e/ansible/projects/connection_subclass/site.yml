# A connection plugin that is built on `ssh` and enters a container, as OpenStack-Ansible's does.
- hosts: host
  connection: container
  tasks:
    - shell: echo "$IN_CONTAINER" >where
