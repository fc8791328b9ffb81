# A forward lasts as long as the master, and IdentitiesOnly changes nothing for a password.
- hosts: host
  vars:
    ansible_ssh_extra_args: -o IdentitiesOnly=yes -R 127.0.0.1:{{ free_port }}:{{ address }}:{{ ssh_port }}
  tasks:
    - shell: sleep 2; bash -c 'head -c 4 </dev/tcp/127.0.0.1/{{ free_port }}' >greeting 2>&1; touch done
      async: 60
      poll: 0
      register: job
    - local_action: {module: wait_for, path: "{{ homes }}/deploy/done", timeout: 60}
    - {async_status: {jid: "{{ job.ansible_job_id }}"}, register: status, until: status.finished, delay: 1, no_log: true}
    - shell: while [ $(ls ~/.ansible/tmp | wc -l) -gt 1 ]; do sleep 0.1; done
