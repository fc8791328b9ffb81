# The wait for sudo includes the login shell's start.
- hosts: host
  tasks:
    - {command: usermod --shell /bin/bash deploy, become: true}
    - copy: {content: "case $BASH_EXECUTION_STRING in *sudo*) sleep 5;; esac", dest: .bashrc}
    - meta: reset_connection
    - ping:
      become: true
      vars: {ansible_ssh_timeout: 1}
      ignore_unreachable: true
      ignore_errors: true
