ping:
    - primary nid: 192.0.2.1@tcp
