# python3-systemd, which Ansible's common code imports, has Python cache the host's name.
- hosts: host
  environment: {PYTHONPATH: "{{ playbook_dir }}/site-packages"}
  tasks:
    - {command: hostname before, become: true}
    - setup: {gather_subset: "!all,!min,platform", filter: ansible_hostname}
    - {command: hostname after, become: true}
    - setup: {gather_subset: "!all,!min,platform", filter: ansible_hostname}
