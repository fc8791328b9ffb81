# sudo keeps the login shell's umask, so a stricter one in ~/.bashrc shows in root's next file.
- hosts: host
  become: true
  tasks:
    - command: usermod --shell /bin/bash deploy
    - meta: reset_connection
    - copy: {content: "umask 077\n", dest: "{{ homes }}/deploy/.bashrc", mode: "644"}
    - shell: umask
    - copy: {content: secret, dest: "{{ homes }}/root/secret"}
