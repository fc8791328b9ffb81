# Without pipelining a task has a terminal, which takes its background jobs with it.
- hosts: host
  tasks:
    - shell: test -t 0 && test -n "$SSH_TTY" && echo hello >/dev/null </dev/tty
    - shell: (sleep 1; touch survived) >/dev/null 2>&1 &
    - shell: nohup sh -c 'sleep 1; touch protected' >/dev/null 2>&1 & sleep 0.2
    - wait_for: {path: ~/protected}
    - {noisy: {}, ignore_errors: true}
    - {shell: test -t 0, vars: {ansible_pipelining: true}, failed_when: false}
