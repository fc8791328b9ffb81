# The user's ssh script puts every shell command under a stricter umask.
- hosts: host
  tasks:
    - shell: umask
    - copy: {content: one, dest: one}
