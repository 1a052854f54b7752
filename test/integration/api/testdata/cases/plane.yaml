spec: {}
cases:
- name: no spec
  set: {spec: null}
- name: a name of 63 characters
  set: {metadata.name: aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa}
- name: a name of 64
  set: {metadata.name: aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa}
  refused: 'metadata.name: at most 63 characters'
- name: a capital in the name
  set: {metadata.name: Demo}
  refused: 'metadata.name: lowercase'
- name: the newest version
  set: {spec.version: v1.37.12}
- name: too old a version
  set: {spec.version: v1.32.9}
  refused: 'spec.version: from v1.33.0 to v1.37.x'
- name: too new a version
  set: {spec.version: v1.38.0}
  refused: 'spec.version: is not a supported'
- name: a version with no v
  set: {spec.version: 1.34.3}
  refused: 'spec.version: such as v1.34.3'

- name: two families
  set: {spec.networking.serviceNetwork: [{cidr: "fd00:10:96::/112"}, {cidr: "10.96.0.0/12"}]}
- name: one family twice
  set: {spec.networking.serviceNetwork: [{cidr: "10.96.0.0/16"}, {cidr: "10.97.0.0/16"}]}
  refused: 'spec.networking.serviceNetwork: two ranges of one IP family'
- name: no range
  set: {spec.networking.serviceNetwork: [{cidr: "10.96.0.0"}]}
  refused: 'spec.networking.serviceNetwork[0].cidr: is not a CIDR range'
- name: host bits
  set: {spec.networking.serviceNetwork: [{cidr: "10.96.0.1/16"}]}
  refused: 'spec.networking.serviceNetwork[0].cidr: has host bits set; write 10.96.0.0/16'
- name: the smallest range
  set: {spec.networking.serviceNetwork: [{cidr: "10.96.0.0/29"}]}
- name: too small a range
  set: {spec.networking.serviceNetwork: [{cidr: "10.96.0.0/30"}]}
  refused: 'spec.networking.serviceNetwork[0].cidr: /2 to /29'
- name: too large an IPv6 range
  set: {spec.networking.serviceNetwork: [{cidr: "fd00::/56"}]}
  refused: 'spec.networking.serviceNetwork[0].cidr: /64 to /125'
- name: a large range on 1.34
  set: {spec.version: v1.34.3, spec.networking.serviceNetwork: [{cidr: "10.0.0.0/8"}]}
- name: that range on 1.33
  set: {spec.version: v1.33.4, spec.networking.serviceNetwork: [{cidr: "10.0.0.0/8"}]}
  refused: 'spec.networking.serviceNetwork: at most a /12'

- name: paused
  set: {spec.pausedUntil: "true"}
- name: paused until a time
  set: {spec.pausedUntil: "2030-01-31T08:00:00.5+01:00"}
- name: paused until a date
  set: {spec.pausedUntil: "2030-01-31"}
  refused: 'spec.pausedUntil: RFC 3339'
- name: paused until a day that never comes
  set: {spec.pausedUntil: "2030-02-30T08:00:00Z"}
  refused: 'spec.pausedUntil: RFC 3339'
- name: paused until an hour that never comes
  set: {spec.pausedUntil: "2030-01-31T25:00:00Z"}
  refused: 'spec.pausedUntil: RFC 3339'
- name: paused by a boolean
  set: {spec.pausedUntil: true}
  refused: 'spec.pausedUntil: must be of type string'
  offline: 'spec.pausedUntil: quote it'

- name: healing
  set: {spec.healing: {replaceAfter: 1h30m, onQuorumLoss: Rebuild}}
- name: replaced after days
  set: {spec.healing.replaceAfter: 2d}
  refused: 'spec.healing.replaceAfter: such as 15m'
- name: replaced at once
  set: {spec.healing.replaceAfter: 0s}
  refused: 'spec.healing.replaceAfter: at least 10s'

- name: a profile by its type
  set: {spec.configuration.apiServer.tlsSecurityProfile: {type: Modern}}
- name: a profile with its block
  set: {spec.configuration.apiServer.tlsSecurityProfile: {type: Old, old: {}}}
- name: a custom profile
  set: {spec.configuration.apiServer.tlsSecurityProfile: {type: Custom, custom: {minTLSVersion: VersionTLS12, ciphers: [ECDHE-ECDSA-AES128-GCM-SHA256]}}}
- name: Custom with no block
  set: {spec.configuration.apiServer.tlsSecurityProfile: {type: Custom}}
  refused: 'spec.configuration.apiServer.tlsSecurityProfile.custom: is required when type is Custom'
- name: the block of another profile
  set: {spec.configuration.apiServer.tlsSecurityProfile: {type: Modern, old: {}}}
  refused: 'spec.configuration.apiServer.tlsSecurityProfile.old: is allowed only when type is Old'

- name: HyperShift's key prefix
  set: {spec.etcd: {managed: {}, keyPrefix: kubernetes.io}}
- name: the root as key prefix
  set: {spec.etcd: {managed: {}, keyPrefix: /}}
  refused: 'spec.etcd.keyPrefix: such as /registry'
- name: an accepted issuer that is no URL
  set: {spec.acceptedIssuerURLs: [kubernetes]}
  refused: 'spec.acceptedIssuerURLs[0]: absolute URL'
- name: an issuer that is no URL
  set: {spec.issuerURL: kubernetes}
  refused: 'spec.issuerURL: absolute URL'
- name: a pull secret with no name
  set: {spec.pullSecret: {name: ""}}
  refused: 'spec.pullSecret.name: must be the name of a Secret'
- name: a space in an image
  set: {spec.images.etcd: "etcd :v3"}
  refused: 'spec.images.etcd: should match'
