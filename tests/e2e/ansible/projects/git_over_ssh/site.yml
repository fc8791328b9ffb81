# The git module sets GIT_SSH_COMMAND, unless GIT_SSH is set.
- hosts: host
  tasks:
    - shell: git init -q -b main repo && git -C repo -c user.name=a -c user.email=a@b commit -q --allow-empty -m a
      environment: {GIT_AUTHOR_DATE: 1000000000 +0000, GIT_COMMITTER_DATE: 1000000000 +0000}
    - git:
        repo: gate:repo
        dest: "{{ lab }}/clone"
        ssh_opts: -F {{ lab }}/ssh_config
      delegate_to: localhost
    - command: git ls-remote gate:repo
      environment: {GIT_SSH_COMMAND: "ssh -F {{ lab }}/ssh_config"}
      delegate_to: localhost
    - command: printenv GIT_SSH RSYNC_RSH
      failed_when: false
      delegate_to: localhost
    - file: {path: repo, state: absent}
