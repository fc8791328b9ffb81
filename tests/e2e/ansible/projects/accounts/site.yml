# An account that has run a task can be changed and removed, and its home can move.
- hosts: host
  become: true
  tasks:
    - file: {path: "{{ homes }}/deploy", mode: "700"}
    - user: {name: brief, uid: "{{ free_uid }}", home: "{{ homes }}/first"}
    - {command: id -un, become_user: brief}
    - {command: pwd, become_user: brief, args: {chdir: /}}
    - copy: {content: "1", dest: ~brief/one}
    - user: {name: brief, home: "{{ homes }}/second", move_home: true}
    - copy: {content: "2", dest: ~brief/two}
    - {shell: echo $HOME, become_user: brief}
    - user: {name: brief, state: absent}
