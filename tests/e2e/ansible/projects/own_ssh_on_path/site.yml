# The same, with a script named `ssh` that is first on PATH.
- hosts: hidden
  tasks:
    - ping:
    - copy: {content: "{{ 'x' * 2000000 }}", dest: big}
    - fetch: {src: big, dest: fetched, flat: true}
    - {command: id -un, become: true}
