update: true
spec:
  issuerURL: https://old.test
  acceptedIssuerURLs: [https://new.test]
cases:
- name: the two change places
  set: {spec.issuerURL: https://new.test, spec.acceptedIssuerURLs: [https://old.test]}
- name: the old one is dropped at once
  set: {spec.issuerURL: https://new.test, spec.acceptedIssuerURLs: null}
  refused: 'spec.issuerURL: keep https://old.test'
- name: one that no apiserver accepts yet
  set: {spec.issuerURL: https://other.test, spec.acceptedIssuerURLs: [https://old.test]}
  refused: 'spec.issuerURL: add the new one to acceptedIssuerURLs'
