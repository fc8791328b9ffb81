# A proxy setting that is taken out of ~/.bashrc is gone for the next task.
- hosts: host
  tasks:
    - {command: usermod --shell /bin/bash deploy, become: true}
    - copy: {content: "export http_proxy=http://old.invalid\n", dest: .bashrc}
    - meta: reset_connection
    - shell: echo "proxy=$http_proxy"
    - lineinfile: {path: .bashrc, regexp: http_proxy, state: absent}
    - shell: echo "proxy=$http_proxy"
