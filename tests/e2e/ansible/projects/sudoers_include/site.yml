# A rule in a file that sudoers includes holds for the next task.
- hosts: host
  become: true
  tasks:
    - shell: touch /etc/sudoers.local; echo '@include /etc/sudoers.local' >>/etc/sudoers
    - ping:
    - lineinfile: {path: /etc/sudoers.local, line: 'Defaults secure_path="/opt/tools:/usr/bin:/bin"'}
    - shell: echo $PATH
    - lineinfile: {path: /etc/sudoers.local, line: "deploy ALL=(ALL) !ALL"}
    - {command: id -un, register: who, failed_when: false, no_log: false, ignore_errors: true}
