udsp:
    - idx: 0
      src: tcp
      action:
          priority: 1
