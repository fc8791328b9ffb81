# Only the user's script knows the bastion. sftp finds its way by the master that ssh has left.
- hosts: hidden
  tasks:
    - ping:
    - copy: {content: "{{ 'x' * 2000000 }}", dest: big}
    - fetch: {src: big, dest: fetched, flat: true}
    - {command: id -un, become: true}
