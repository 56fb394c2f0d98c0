# SPDX-License-Identifier: BSD-3-Clause
# The output of `ulnetctl export` of release 0.1.0.
net:
-     net type: shm
      local NI(s):
      -     nid: 771234@shm
            tunables:
                  peer_credits: 16
                  credits: 256
                  peer_timeout: 180
            lnd tunables:
                  peercredits_hiw: 0
                  concurrent_sends: 0
                  conns_per_peer: 1
                  timeout: 1.25
                  ntx: 512
                  fmr_pool_size: 512
                  fmr_cache: 1
                  fmr_flush_trigger: 384
                  map_on_demand: 32
            ulnet tunables:
                  service: 987
                  max_immediate: 3976
                  cksum: 0
                  extensions: 1
                  require_privileged_port: 0
                  use_privileged_port: 1
                  max_conns: 16384
                  max_conns_per_peer: 256
                  lazy_limit: 256
                  retry_count: 5
                  rnr_retry_count: 6
                  ack_timeout: 16
                  dev_failover: 1
                  driver: auto
                  min_bulk: 1024
                  tx_buffer_size: 0
                  rx_buffer_size: 0
                  keepalive_idle: 30
                  keepalive_intvl: 5
                  accept_timeout: 5
                  transaction_timeout: 150
                  keepalive: 100
                  lazy_timeout: 30
                  min_reconnect: 1
                  max_reconnect: 60
                  registration: fastreg
                  pi_offload: 1
                  pool_growth: 64
                  pool_idle: 300
                  max_mr_size: 0
                  cores: all
-     net type: tcp
      local NI(s):
      -     nid: 127.77.1.2@tcp
            tunables:
                  peer_credits: 200
                  credits: 4
                  peer_timeout: 180
            lnd tunables:
                  conns_per_peer: 1
                  timeout: 50
            ulnet tunables:
                  service: 29871
                  peercredits_hiw: 0
                  concurrent_sends: 2000
                  max_immediate: 3976
                  cksum: 0
                  extensions: 1
                  require_privileged_port: 0
                  use_privileged_port: 1
                  max_conns: 16384
                  max_conns_per_peer: 256
                  lazy_limit: 256
                  retry_count: 5
                  rnr_retry_count: 6
                  ack_timeout: 16
                  dev_failover: 1
                  driver: auto
                  min_bulk: 1024
                  tx_buffer_size: 0
                  rx_buffer_size: 0
                  keepalive_idle: 30
                  keepalive_intvl: 5
                  accept_timeout: 5
                  transaction_timeout: 150
                  keepalive: 100
                  lazy_timeout: 30
                  min_reconnect: 1
                  max_reconnect: 60
                  ntx: 512
                  registration: auto
                  fmr_pool_size: 512
                  fmr_cache: 1
                  fmr_flush_trigger: 384
                  map_on_demand: 32
                  pi_offload: 1
                  pool_growth: 64
                  pool_idle: 300
                  max_mr_size: 0
                  cores: all
-     net type: tcp3
      local NI(s):
      -     nid: 127.77.1.3@tcp3
            tunables:
                  peer_credits: 0
                  credits: 256
                  peer_timeout: 180
            lnd tunables:
                  conns_per_peer: 1
                  timeout: 50
            ulnet tunables:
                  service: 29872
                  peercredits_hiw: 0
                  concurrent_sends: 0
                  max_immediate: 3976
                  cksum: 0
                  extensions: 1
                  require_privileged_port: 0
                  use_privileged_port: 1
                  max_conns: 16384
                  max_conns_per_peer: 256
                  lazy_limit: 256
                  retry_count: 5
                  rnr_retry_count: 6
                  ack_timeout: 16
                  dev_failover: 1
                  driver: auto
                  min_bulk: 1024
                  tx_buffer_size: 0
                  rx_buffer_size: 0
                  keepalive_idle: 30
                  keepalive_intvl: 5
                  accept_timeout: 5
                  transaction_timeout: 150
                  keepalive: 100
                  lazy_timeout: 30
                  min_reconnect: 1
                  max_reconnect: 60
                  ntx: 512
                  registration: auto
                  fmr_pool_size: 512
                  fmr_cache: 1
                  fmr_flush_trigger: 384
                  map_on_demand: 32
                  pi_offload: 1
                  pool_growth: 64
                  pool_idle: 300
                  max_mr_size: 0
                  cores: all
peer:
-     primary nid: 127.77.1.9@tcp
      Multi-Rail: false
      peer ni:
      -     nid: 127.77.1.9@tcp
-     primary nid: 127.77.1.9@tcp3
      Multi-Rail: false
      peer ni:
      -     nid: 127.77.1.9@tcp3
-     primary nid: 5@shm
      Multi-Rail: false
      peer ni:
      -     nid: 5@shm
allow:
- '*@shm'
- 127.*.*.[1-5]@tcp
