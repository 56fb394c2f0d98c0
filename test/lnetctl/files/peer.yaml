peer:
    - primary nid: 10.0.0.1@tcp
      peer ni:
        - nid: 10.0.0.2@tcp
