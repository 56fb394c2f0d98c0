ip2nets:
  - net-spec: tcp1
    interfaces:
      0: eth0
    ip-range:
      0: 192.0.2.*
  - net-spec: tcp2
    interfaces:
      0: eth1
    ip-range:
      0: 198.51.100.[1-9]
