# A become user with no home can run tasks, and the temporary folder may vanish in between.
- hosts: host
  tasks:
    - {user: {name: svc, uid: "{{ free_uid }}", home: /nonexistent, create_home: false, shell: /bin/false}, become: true}
    - {shell: id -un; echo $HOME, become: true, become_user: svc}
    - {stat: {path: /bin/sh, get_checksum: false, get_attributes: false}, become: true, become_user: svc}
    - copy: {content: one, dest: one}
    - file: {path: ~/.ansible, state: absent}
    - copy: {content: two, dest: two}
