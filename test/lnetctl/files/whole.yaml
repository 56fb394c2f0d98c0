net:
    - net type: tcp
      local NI(s):
        - interfaces:
              0: eth0
          tunables:
              peer_credits: 16
        - interfaces:
              0: eth1
route:
    - net: o2ib1
      gateway: 192.0.2.10@tcp
      hop: 2
      priority: 1
peer:
    - primary nid: 10.0.0.1@tcp
      Multi-Rail: True
      peer ni:
        - nid: 10.0.0.1@tcp
        - nid: 10.0.0.2@tcp
global:
    retry_count: 1
