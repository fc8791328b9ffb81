# Each file's `stat` must see what the copy of the file before it has done.
- hosts: host
  tasks:
    - {copy: {src: tree, dest: ~/new}}
    - {copy: {src: tree, dest: ~/new}}
    - {copy: {src: tree/, dest: ~/own, mode: "0600"}, become: true, check_mode: true}
    - shell: mkdir flat && cd flat && echo old >one && ln -s one two && ln -s one three
    - {copy: {src: tree/sub/, dest: ~/flat/, follow: true}}
    - {copy: {src: tree/sub/, dest: ~/flat/, follow: true}}
    - {copy: {src: tree/, dest: ~/checked/, validate: grep -v three %s}, ignore_errors: true}
    - {copy: {src: tree/, dest: ~/kept/, force: false}, become: true}
