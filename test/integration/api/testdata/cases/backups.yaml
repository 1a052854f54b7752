spec:
  backups: {to: "s3://backups/fleet", unencrypted: true}
cases:
- name: a schedule
  set: {spec.backups.schedule: "0 2 * * *", spec.backups.keep: 3}
- name: only credentials, for backups on request
  set: {spec.backups: {secretName: s3}}
- name: a schedule to nowhere
  set: {spec.backups: {schedule: "@daily"}}
  refused: 'spec.backups.to: is required with a schedule'
- name: keys in the clear without a word
  set: {spec.backups.unencrypted: false}
  refused: 'spec.backups.recipients: or set unencrypted to true'
- name: both a key and none
  set: {spec.backups.recipients: [age1ql3z7hjy54pw3hyww5ayyfg7zqgvc7w3j2elw8zmrj2kg5sfn9aqmcac8p]}
  refused: 'spec.backups.unencrypted: contradicts recipients'
- name: keeping none
  set: {spec.backups.keep: 0}
  refused: 'spec.backups.keep: 1'
- name: a new plane from a backup
  set: {spec.restore: {from: "pvc://backups/demo/demo/x", identitySecretName: key, aboveRevision: 1800000000000000}}
- name: continuous backup
  set: {spec.backups.continuous: {}}
- name: changes to nowhere
  set: {spec.backups: {continuous: {}}}
  refused: 'spec.backups.to: is required with continuous'
- name: an interval of an hour
  set: {spec.backups.continuous: {interval: 60m}}
  refused: 'spec.backups.continuous.interval: must be a duration from 1s to 10m'
