route:
    - net: o2ib1
      gateway: 192.0.2.10@tcp
