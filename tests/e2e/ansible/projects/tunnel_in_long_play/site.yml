# A reverse tunnel serves every user's tasks for longer than ControlPersist, and across a change under /etc.
- hosts: host
  vars:
    ansible_ssh_extra_args: -R 127.0.0.1:{{ free_port }}:{{ address }}:{{ ssh_port }}
    greet: bash -c 'head -c 4 </dev/tcp/127.0.0.1/{{ free_port }}'
  ignore_errors: true
  tasks:
    - {shell: "sleep 2; {{ greet }}", loop: [1, 2, 3]}
    - {shell: "touch /etc/motd; {{ greet }}", become: true}
    - {shell: "{{ greet }}", become: true, become_user: app}
    - shell: "{{ greet }}"
