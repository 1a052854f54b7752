data:
  format: "1"
  revision: "0123456789"
  turn: Rolling
  wellSince: "2030-01-31T08:00:00Z"
