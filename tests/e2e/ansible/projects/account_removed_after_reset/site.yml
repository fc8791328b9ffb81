# After reset_connection, the account that was used to bootstrap can be removed.
- hosts: host
  tasks:
    - {shell: "useradd -m -u {{ free_uid }} -d {{ homes }}/first first; echo first:{{ ansible_password }} | chpasswd -c SHA512", become: true}
- hosts: host
  vars: {ansible_user: first}
  tasks:
    - command: id -un
    - meta: reset_connection
- hosts: host
  tasks:
    - {user: {name: first, state: absent}, become: true, ignore_errors: true}
