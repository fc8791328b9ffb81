# A profile adds ~/bin to PATH only if that exists, for `sudo -i` and for bash under sshd.
- hosts: host
  vars:
    profile: test ! -d ~/bin || PATH=~/bin:$PATH
    install: mkdir ~/bin; printf '#!/bin/sh\necho found' >~/bin/tool; chmod +x ~/bin/tool
  tasks:
    - become: true
      become_flags: -i
      block:
        - copy: {content: "{{ profile }}", dest: ~root/.profile}
        - shell: "{{ install }}"
        - command: tool
    - {command: usermod --shell /bin/bash deploy, become: true}
    - copy: {content: "{{ profile }}", dest: .bashrc}
    - meta: reset_connection
    - ping:
    - shell: "{{ install }}"
    - command: tool
