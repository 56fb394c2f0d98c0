<abi-corpus version='2.1'>
  <elf-variable-symbols>
    <elf-symbol name='type_of_ulnet_backend_complete' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_of_ulnet_buf_get' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_of_ulnet_buf_put' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_of_ulnet_call_cancel' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_of_ulnet_call_start' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_of_ulnet_cancel' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_of_ulnet_client_create' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_of_ulnet_client_destroy' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_of_ulnet_command_add' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_of_ulnet_command_fail' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_of_ulnet_command_remove' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_of_ulnet_config_apply' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_of_ulnet_config_destroy' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_of_ulnet_config_get_tunable' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_of_ulnet_config_import' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_of_ulnet_config_load' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_of_ulnet_config_net_at' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_of_ulnet_config_net_for' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_of_ulnet_config_node_at' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_of_ulnet_config_route_at' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_of_ulnet_config_setting_at' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_of_ulnet_config_udsp_at' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_of_ulnet_config_volume_at' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_of_ulnet_core_arm' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_of_ulnet_core_attach' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_of_ulnet_core_count' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_of_ulnet_core_detach' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_of_ulnet_core_detach_step' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_of_ulnet_core_drain' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_of_ulnet_core_fd' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_of_ulnet_core_get_info' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_of_ulnet_core_send' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_of_ulnet_core_unbind' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_of_ulnet_core_wake' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_of_ulnet_counter_name' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_of_ulnet_counter_read' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_of_ulnet_devices_check' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_of_ulnet_engine_create' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_of_ulnet_engine_destroy' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_of_ulnet_expose' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_of_ulnet_get' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_of_ulnet_get_limits' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_of_ulnet_last_error' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_of_ulnet_launch' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_of_ulnet_log_flush' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_of_ulnet_log_set_handler' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_of_ulnet_log_set_level' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_of_ulnet_log_set_writer' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_of_ulnet_log_write' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_of_ulnet_mem_alloc' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_of_ulnet_mem_alloc_aligned' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_of_ulnet_mem_free' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_of_ulnet_net_add' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_of_ulnet_net_check_subnet' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_of_ulnet_net_find' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_of_ulnet_net_get_health' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_of_ulnet_net_get_info' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_of_ulnet_net_get_latency' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_of_ulnet_net_get_tunable' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_of_ulnet_net_list' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_of_ulnet_net_remove' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_of_ulnet_net_set_allow' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_of_ulnet_net_set_health' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_of_ulnet_net_set_tunables' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_of_ulnet_nid_distance' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_of_ulnet_nid_equal' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_of_ulnet_nid_expand' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_of_ulnet_nid_format' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_of_ulnet_nid_has_address' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_of_ulnet_nid_is_external' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_of_ulnet_nid_is_ipv6' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_of_ulnet_nid_parse' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_of_ulnet_nid_resolve' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_of_ulnet_node_add' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_of_ulnet_node_discover' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_of_ulnet_node_list' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_of_ulnet_node_remove' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_of_ulnet_node_set_health' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_of_ulnet_peer_add' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_of_ulnet_peer_list' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_of_ulnet_peer_remove' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_of_ulnet_ping' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_of_ulnet_poll' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_of_ulnet_portal_set_lazy' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_of_ulnet_put' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_of_ulnet_region_register' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_of_ulnet_region_unregister' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_of_ulnet_request_abort' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_of_ulnet_request_defer' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_of_ulnet_request_pull' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_of_ulnet_request_push' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_of_ulnet_request_reply' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_of_ulnet_route_add' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_of_ulnet_route_list' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_of_ulnet_route_remove' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_of_ulnet_route_replace_all' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_of_ulnet_router_get_pool' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_of_ulnet_routing_get' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_of_ulnet_routing_set' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_of_ulnet_run_begin' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_of_ulnet_run_end' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_of_ulnet_run_size' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_of_ulnet_run_write_record' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_of_ulnet_selftest_attach' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_of_ulnet_selftest_create' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_of_ulnet_selftest_destroy' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_of_ulnet_selftest_detach' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_of_ulnet_selftest_poll' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_of_ulnet_service_create' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_of_ulnet_service_destroy' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_of_ulnet_setting_at' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_of_ulnet_setting_get' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_of_ulnet_setting_set' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_of_ulnet_state_dir' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_of_ulnet_state_load' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_of_ulnet_state_save' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_of_ulnet_target_add_volume' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_of_ulnet_target_create' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_of_ulnet_target_destroy' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_of_ulnet_target_grow_volume' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_of_ulnet_target_list_clients' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_of_ulnet_target_list_volumes' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_of_ulnet_target_remove_volume' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_of_ulnet_target_set_access' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_of_ulnet_target_start' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_of_ulnet_target_stop' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_of_ulnet_time_ns' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_of_ulnet_timer_create' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_of_ulnet_timer_destroy' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_of_ulnet_timer_start' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_of_ulnet_timer_stop' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_of_ulnet_tunable_at' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_of_ulnet_udsp_add' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_of_ulnet_udsp_list' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_of_ulnet_udsp_remove' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_of_ulnet_version' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_of_ulnet_volume_cancel' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_of_ulnet_volume_close' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_of_ulnet_volume_get_info' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_of_ulnet_volume_list_close' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_of_ulnet_volume_list_open' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_of_ulnet_volume_open' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_of_ulnet_volume_submit' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_of_ulnet_wait' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='type_of_ulnet_watch' size='8' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
  </elf-variable-symbols>
  <abi-instr address-size='64' path='&lt;stdin&gt;' language='LANG_C11'>
    <type-decl name='bool' size-in-bits='8' id='c894953d'/>
    <type-decl name='char' size-in-bits='8' id='a84c031d'/>
    <array-type-def dimensions='1' type-id='a84c031d' size-in-bits='128' id='ac1fa8c0'>
      <subrange length='16' type-id='f0981eeb' id='848d0938'/>
    </array-type-def>
    <array-type-def dimensions='1' type-id='a84c031d' size-in-bits='2048' id='d1617432'>
      <subrange length='256' type-id='f0981eeb' id='36e5b9fa'/>
    </array-type-def>
    <array-type-def dimensions='1' type-id='a84c031d' size-in-bits='256' id='16dc656a'>
      <subrange length='32' type-id='f0981eeb' id='ae5bde82'/>
    </array-type-def>
    <array-type-def dimensions='1' type-id='a84c031d' size-in-bits='512' id='59daf3ef'>
      <subrange length='64' type-id='f0981eeb' id='b10be967'/>
    </array-type-def>
    <enum-decl name='ulnet_log_level' id='ba20067c'>
      <underlying-type type-id='9cac1fee'/>
      <enumerator name='ULNET_LOG_NONE' value='0'/>
      <enumerator name='ULNET_LOG_ERROR' value='1'/>
      <enumerator name='ULNET_LOG_WARNING' value='2'/>
      <enumerator name='ULNET_LOG_INFO' value='3'/>
      <enumerator name='ULNET_LOG_DEBUG' value='4'/>
    </enum-decl>
    <enum-decl name='ulnet_peer_state' id='92e2e2cb'>
      <underlying-type type-id='9cac1fee'/>
      <enumerator name='ULNET_PEER_DOWN' value='0'/>
      <enumerator name='ULNET_PEER_UP' value='1'/>
    </enum-decl>
    <enum-decl name='ulnet_run_item' id='3981f6ec'>
      <underlying-type type-id='9cac1fee'/>
      <enumerator name='ULNET_RUN_RECORD' value='0'/>
      <enumerator name='ULNET_RUN_RESENDS' value='1'/>
    </enum-decl>
    <type-decl name='int' size-in-bits='32' id='95e97e5e'/>
    <class-decl name='iovec' size-in-bits='128' is-struct='yes' visibility='default' id='0f042891'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='iov_base' type-id='eaa32e2f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='iov_len' type-id='b59d7dce' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='ulnet_backend' size-in-bits='576' is-struct='yes' visibility='default' id='3e666fb0'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='size' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='32'>
        <var-decl name='reserved' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='kind' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='submit' type-id='952af306' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='open_channel' type-id='40a2294b' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='close_channel' type-id='b7f9d8e6' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='get_buffer' type-id='0bc7c9b4' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='384'>
        <var-decl name='put_buffer' type-id='1f6ac5aa' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='448'>
        <var-decl name='grow' type-id='c15c3050' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='512'>
        <var-decl name='close' type-id='b7f9d8e6' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='ulnet_backend_io' size-in-bits='320' is-struct='yes' visibility='default' id='dc3a0ba9'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='op' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='32'>
        <var-decl name='flags' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='offset' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='length' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='160'>
        <var-decl name='reserved' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='buf' type-id='eaa32e2f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='context' type-id='eaa32e2f' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='ulnet_buf' size-in-bits='320' is-struct='yes' visibility='default' id='a72d5ec5'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='addr' type-id='eaa32e2f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='iov' type-id='2c556848' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='pi' type-id='2c6c9aa8' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='iov_count' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='224'>
        <var-decl name='offset' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='length' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='288'>
        <var-decl name='flags' type-id='8f92235e' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='ulnet_call' size-in-bits='640' is-struct='yes' visibility='default' id='5ebde678'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='size' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='32'>
        <var-decl name='access' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='message' type-id='eaa32e2f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='length' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='160'>
        <var-decl name='timeout_ms' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='bulk' type-id='a72d5ec5' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='512'>
        <var-decl name='fn' type-id='fc82fe25' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='576'>
        <var-decl name='arg' type-id='eaa32e2f' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='ulnet_call_result' size-in-bits='320' is-struct='yes' visibility='default' id='bfee15c4'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='size' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='32'>
        <var-decl name='status' type-id='3ff5601b' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='replied' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='96'>
        <var-decl name='length' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='message' type-id='eaa32e2f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='pushed' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='pi_field' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='288'>
        <var-decl name='pi_block' type-id='8f92235e' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='ulnet_client_opts' size-in-bits='448' is-struct='yes' visibility='default' id='df0bd106'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='size' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='32'>
        <var-decl name='portal' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='server' type-id='104b704f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='calls' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='288'>
        <var-decl name='timeout_ms' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='gone_fn' type-id='b5b2251a' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='384'>
        <var-decl name='gone_arg' type-id='eaa32e2f' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='ulnet_command' size-in-bits='320' is-struct='yes' visibility='default' id='03b07f71'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='size' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='32'>
        <var-decl name='reserved' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='name' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='help' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='params' type-id='ca8f77e8' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='fn' type-id='339187a4' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='ulnet_config_apply_opts' size-in-bits='704' is-struct='yes' visibility='default' id='d92c21c4'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='size' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='32'>
        <var-decl name='flags' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='defaults' type-id='13956559' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='settings' type-id='13956559' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='allow' type-id='13956559' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='peer_fn' type-id='05137221' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='peer_arg' type-id='eaa32e2f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='384'>
        <var-decl name='nids' type-id='8e49778a' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='448'>
        <var-decl name='nid_count' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='480'>
        <var-decl name='toward' type-id='104b704f' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='ulnet_config_net' size-in-bits='640' is-struct='yes' visibility='default' id='f3498c4e'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='size' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='32'>
        <var-decl name='peer_count' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='nid' type-id='104b704f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='interface' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='obstacle' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='384'>
        <var-decl name='settings' type-id='13956559' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='448'>
        <var-decl name='allow' type-id='13956559' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='512'>
        <var-decl name='peers' type-id='8e49778a' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='576'>
        <var-decl name='flags' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='608'>
        <var-decl name='reserved' type-id='8f92235e' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='ulnet_config_opts' size-in-bits='256' is-struct='yes' visibility='default' id='559b2289'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='size' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='32'>
        <var-decl name='reserved' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='files' type-id='13956559' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='settings' type-id='13956559' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='texts' type-id='13956559' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='ulnet_config_volume' size-in-bits='448' is-struct='yes' visibility='default' id='fcaffcd5'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='size' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='32'>
        <var-decl name='flags' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='name' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='path' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='id' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='place' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='allow' type-id='13956559' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='384'>
        <var-decl name='allow_read_only' type-id='13956559' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='ulnet_core_info' size-in-bits='256' is-struct='yes' visibility='default' id='ff675b64'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='size' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='32'>
        <var-decl name='index' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='lcore' type-id='3ff5601b' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='96'>
        <var-decl name='cpu' type-id='3ff5601b' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='numa_node' type-id='3ff5601b' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='160'>
        <var-decl name='reserved' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='engine' type-id='f8be2fe8' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='ulnet_engine_opts' size-in-bits='256' is-struct='yes' visibility='default' id='e965987d'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='size' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='32'>
        <var-decl name='flags' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='eal_args' type-id='13956559' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='cores' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='160'>
        <var-decl name='mgmt_lcore' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='max_exposed' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='224'>
        <var-decl name='reserved' type-id='8f92235e' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='ulnet_event' size-in-bits='960' is-struct='yes' visibility='default' id='4554fbe0'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='type' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='32'>
        <var-decl name='status' type-id='3ff5601b' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='core' type-id='f678c6ff' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='handle' type-id='4a61e0a0' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='length' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='224'>
        <var-decl name='requested' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='match_bits' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='header_data' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='384'>
        <var-decl name='portal' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='416'>
        <var-decl name='offset' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='448'>
        <var-decl name='peer' type-id='104b704f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='640'>
        <var-decl name='peer_pid' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='672'>
        <var-decl name='pi_field' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='704'>
        <var-decl name='pi_block' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='736'>
        <var-decl name='size' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='768'>
        <var-decl name='data' type-id='eaa32e2f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='832'>
        <var-decl name='ping' type-id='9b024a3c' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='896'>
        <var-decl name='peer_core' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='928'>
        <var-decl name='reserved' type-id='8f92235e' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='ulnet_exposure' size-in-bits='1024' is-struct='yes' visibility='default' id='f4bf88ed'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='size' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='32'>
        <var-decl name='flags' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='peer' type-id='104b704f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='match_bits' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='ignore_bits' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='384'>
        <var-decl name='portal' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='416'>
        <var-decl name='peer_pid' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='448'>
        <var-decl name='threshold' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='480'>
        <var-decl name='max_size' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='512'>
        <var-decl name='buf' type-id='a72d5ec5' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='832'>
        <var-decl name='fn' type-id='7ad3669d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='896'>
        <var-decl name='arg' type-id='eaa32e2f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='960'>
        <var-decl name='timeout_ms' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='992'>
        <var-decl name='reserved' type-id='8f92235e' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='ulnet_finding' size-in-bits='384' is-struct='yes' visibility='default' id='801ca2c5'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='size' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='32'>
        <var-decl name='kind' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='device' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='driver' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='name' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='text' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='port' type-id='8f92235e' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='ulnet_health' size-in-bits='1152' is-struct='yes' visibility='default' id='5eb6ae8e'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='value' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='32'>
        <var-decl name='priority' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='net_priority' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='96'>
        <var-decl name='ping_count' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='next_ping_ms' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='160'>
        <var-decl name='dropped' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='timeouts' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='224'>
        <var-decl name='errors' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='network_timeouts' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='288'>
        <var-decl name='interrupts' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='aborted' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='352'>
        <var-decl name='no_route' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='384'>
        <var-decl name='sent' type-id='46c709a4' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='640'>
        <var-decl name='received' type-id='46c709a4' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='896'>
        <var-decl name='discarded' type-id='46c709a4' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='ulnet_latency' size-in-bits='1856' is-struct='yes' visibility='default' id='a7bdba9a'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='total_ns' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='buckets' type-id='f8ba1a4a' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='ulnet_limits' size-in-bits='288' is-struct='yes' visibility='default' id='0183b428'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='size' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='32'>
        <var-decl name='max_payload' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='max_pieces' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='96'>
        <var-decl name='max_lent' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='portals' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='160'>
        <var-decl name='max_patterns' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='max_exposed' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='224'>
        <var-decl name='max_cores' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='max_nets' type-id='8f92235e' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='ulnet_message_counts' size-in-bits='256' is-struct='yes' visibility='default' id='46c709a4'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='put' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='get' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='reply' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='ack' type-id='9c313c2d' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='ulnet_net_info' size-in-bits='1088' is-struct='yes' visibility='default' id='c71825e8'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='size' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='32'>
        <var-decl name='up' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='nid' type-id='104b704f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='driver' type-id='ac1fa8c0' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='384'>
        <var-decl name='device' type-id='59daf3ef' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='896'>
        <var-decl name='interface' type-id='ac1fa8c0' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1024'>
        <var-decl name='flags' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1056'>
        <var-decl name='numa_node' type-id='3ff5601b' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='ulnet_net_opts' size-in-bits='512' is-struct='yes' visibility='default' id='6d360152'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='size' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='32'>
        <var-decl name='flags' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='nid' type-id='104b704f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='settings' type-id='13956559' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='allow' type-id='13956559' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='384'>
        <var-decl name='peer_fn' type-id='05137221' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='448'>
        <var-decl name='peer_arg' type-id='eaa32e2f' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='ulnet_nid' size-in-bits='192' is-struct='yes' visibility='default' id='104b704f'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='type' type-id='149c6638' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='16'>
        <var-decl name='number' type-id='149c6638' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='32'>
        <var-decl name='' type-id='ac5ab595' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='addr' type-id='6f6d70c7' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='ulnet_node_info' size-in-bits='384' is-struct='yes' visibility='default' id='501da799'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='size' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='32'>
        <var-decl name='flags' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='primary' type-id='104b704f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='count' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='288'>
        <var-decl name='reserved' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='nids' type-id='17e2b44d' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='ulnet_node_nid' size-in-bits='1536' is-struct='yes' visibility='default' id='58f36c08'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='nid' type-id='104b704f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='state' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='224'>
        <var-decl name='connections' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='listed_down' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='288'>
        <var-decl name='queue_depth' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='queued_bytes' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='384'>
        <var-decl name='health' type-id='5eb6ae8e' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='ulnet_node_opts' size-in-bits='384' is-struct='yes' visibility='default' id='72b64467'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='size' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='32'>
        <var-decl name='flags' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='primary' type-id='104b704f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='nids' type-id='8e49778a' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='count' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='352'>
        <var-decl name='reserved' type-id='8f92235e' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='ulnet_op' size-in-bits='1152' is-struct='yes' visibility='default' id='bfa84ebf'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='size' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='32'>
        <var-decl name='flags' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='peer' type-id='104b704f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='source' type-id='104b704f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='448'>
        <var-decl name='match_bits' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='512'>
        <var-decl name='header_data' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='576'>
        <var-decl name='portal' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='608'>
        <var-decl name='offset' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='640'>
        <var-decl name='buf' type-id='a72d5ec5' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='960'>
        <var-decl name='fn' type-id='7ad3669d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1024'>
        <var-decl name='arg' type-id='eaa32e2f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1088'>
        <var-decl name='timeout_ms' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1120'>
        <var-decl name='' type-id='ac5ab596' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='ulnet_param' size-in-bits='128' is-struct='yes' visibility='default' id='aa24be09'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='name' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='type' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='96'>
        <var-decl name='required' type-id='8f92235e' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='ulnet_peer_info' size-in-bits='512' is-struct='yes' visibility='default' id='3dcefb81'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='size' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='32'>
        <var-decl name='state' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='nid' type-id='104b704f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='incarnation' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='connections' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='352'>
        <var-decl name='queue_depth' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='384'>
        <var-decl name='configured' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='416'>
        <var-decl name='is_ulnet' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='448'>
        <var-decl name='retry_ms' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='480'>
        <var-decl name='last_error' type-id='3ff5601b' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='ulnet_pi' size-in-bits='256' is-struct='yes' visibility='default' id='ce839583'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='size' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='32'>
        <var-decl name='block_size' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='unchecked' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='96'>
        <var-decl name='ref_tag' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='app_tag' type-id='149c6638' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='144'>
        <var-decl name='reserved' type-id='149c6638' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='160'>
        <var-decl name='meta_count' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='meta' type-id='2c556848' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='ulnet_ping_entry' size-in-bits='256' is-struct='yes' visibility='default' id='ea58997b'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='nid' type-id='104b704f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='up' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='224'>
        <var-decl name='reserved' type-id='8f92235e' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='ulnet_ping_reply' size-in-bits='256' is-struct='yes' visibility='default' id='2675c26f'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='size' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='32'>
        <var-decl name='features' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='pid' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='96'>
        <var-decl name='sequence' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='count' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='160'>
        <var-decl name='reserved' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='entries' type-id='4232bc20' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='ulnet_region_opts' size-in-bits='256' is-struct='yes' visibility='default' id='fe950b3f'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='size' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='32'>
        <var-decl name='flags' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='addr' type-id='eaa32e2f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='length' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='memory_type' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='224'>
        <var-decl name='reserved' type-id='8f92235e' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='ulnet_reply' size-in-bits='640' is-struct='yes' visibility='default' id='396ed7cc'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='size' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='32'>
        <var-decl name='status' type-id='3ff5601b' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='message' type-id='eaa32e2f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='length' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='160'>
        <var-decl name='reserved' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='data' type-id='a72d5ec5' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='512'>
        <var-decl name='fn' type-id='ccb6ead7' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='576'>
        <var-decl name='arg' type-id='eaa32e2f' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='ulnet_request' size-in-bits='576' is-struct='yes' visibility='default' id='6773fac9'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='size' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='32'>
        <var-decl name='length' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='message' type-id='eaa32e2f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='access' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='160'>
        <var-decl name='bulk_length' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='deadline_ns' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='peer' type-id='104b704f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='448'>
        <var-decl name='context' type-id='eaa32e2f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='512'>
        <var-decl name='client' type-id='9c313c2d' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='ulnet_route' size-in-bits='512' is-struct='yes' visibility='default' id='95385245'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='size' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='32'>
        <var-decl name='hops' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='net' type-id='104b704f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='gateway' type-id='104b704f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='448'>
        <var-decl name='priority' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='480'>
        <var-decl name='reserved' type-id='8f92235e' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='ulnet_route_info' size-in-bits='1088' is-struct='yes' visibility='default' id='89e1012e'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='size' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='32'>
        <var-decl name='hops' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='net' type-id='104b704f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='gateway' type-id='104b704f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='448'>
        <var-decl name='priority' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='480'>
        <var-decl name='up' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='512'>
        <var-decl name='multi_hop' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='544'>
        <var-decl name='changes' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='576'>
        <var-decl name='reason' type-id='59daf3ef' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='ulnet_router_pool_info' size-in-bits='256' is-struct='yes' visibility='default' id='cdd2a229'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='size' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='32'>
        <var-decl name='buffer_size' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='limit' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='96'>
        <var-decl name='allocated' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='used' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='160'>
        <var-decl name='waiting' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='peak' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='224'>
        <var-decl name='reserved' type-id='8f92235e' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='ulnet_routing' size-in-bits='256' is-struct='yes' visibility='default' id='db836abe'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='size' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='32'>
        <var-decl name='flags' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='buffers' type-id='6f7eb9e8' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='160'>
        <var-decl name='check_interval_ms' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='ping_timeout_ms' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='224'>
        <var-decl name='state' type-id='8f92235e' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='ulnet_run_store' size-in-bits='320' is-struct='yes' visibility='default' id='819e43e7'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='size' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='32'>
        <var-decl name='reserved' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='load' type-id='4151726e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='save' type-id='6d809172' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='sync' type-id='b9b212f5' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='arg' type-id='eaa32e2f' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='ulnet_selftest_opts' size-in-bits='128' is-struct='yes' visibility='default' id='235e0eb5'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='size' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='32'>
        <var-decl name='session_timeout_s' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='rpc_timeout_ms' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='96'>
        <var-decl name='bulk_limit_mib' type-id='8f92235e' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='ulnet_service_opts' size-in-bits='320' is-struct='yes' visibility='default' id='e1329aca'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='size' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='32'>
        <var-decl name='portal' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='requests' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='96'>
        <var-decl name='window' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='context_size' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='160'>
        <var-decl name='max_timeout_ms' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='fn' type-id='4877394c' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='arg' type-id='eaa32e2f' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='ulnet_setting_info' size-in-bits='256' is-struct='yes' visibility='default' id='b02449e9'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='size' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='32'>
        <var-decl name='initial' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='min' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='96'>
        <var-decl name='max' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='name' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='help' type-id='80f4b756' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='ulnet_target_access' size-in-bits='128' is-struct='yes' visibility='default' id='d3389b9c'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='allow' type-id='13956559' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='allow_read_only' type-id='13956559' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='ulnet_target_client_info' size-in-bits='2368' is-struct='yes' visibility='default' id='b2737fca'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='size' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='32'>
        <var-decl name='flags' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='volume' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='peer' type-id='104b704f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='handles' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='352'>
        <var-decl name='reserved' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='384'>
        <var-decl name='idle_ns' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='448'>
        <var-decl name='in_flight' type-id='2f8b211b' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='704'>
        <var-decl name='in_flight_bytes' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='768'>
        <var-decl name='oldest_ns' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='832'>
        <var-decl name='counts' type-id='dd45c478' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='ulnet_target_counts' size-in-bits='192' is-struct='yes' visibility='default' id='1c3d5a26'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='ops' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='bytes' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='errors' type-id='9c313c2d' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='ulnet_target_volume_info' size-in-bits='17088' is-struct='yes' visibility='default' id='92a5e851'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='size' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='32'>
        <var-decl name='flags' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='name' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='id' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='source' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='kind' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='arg' type-id='eaa32e2f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='384'>
        <var-decl name='capacity' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='448'>
        <var-decl name='block_size' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='480'>
        <var-decl name='status' type-id='3ff5601b' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='512'>
        <var-decl name='access' type-id='d3389b9c' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='640'>
        <var-decl name='clients' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='672'>
        <var-decl name='in_flight' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='704'>
        <var-decl name='counts' type-id='dd45c478' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='2240'>
        <var-decl name='latency' type-id='8423f8ec' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='ulnet_target_volume_opts' size-in-bits='704' is-struct='yes' visibility='default' id='726c39bf'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='size' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='32'>
        <var-decl name='flags' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='name' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='id' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='source' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='capacity' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='block_size' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='352'>
        <var-decl name='max_transfer' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='384'>
        <var-decl name='access' type-id='d3389b9c' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='512'>
        <var-decl name='backend' type-id='dcacd39f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='576'>
        <var-decl name='arg' type-id='eaa32e2f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='640'>
        <var-decl name='run' type-id='8f9412ed' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='ulnet_tunable_info' size-in-bits='960' is-struct='yes' visibility='default' id='90763f18'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='size' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='32'>
        <var-decl name='reserved' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='name' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='help' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='values' type-id='59daf3ef' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='704'>
        <var-decl name='initial' type-id='16dc656a' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='ulnet_udsp' size-in-bits='256' is-struct='yes' visibility='default' id='4495a15a'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='size' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='32'>
        <var-decl name='priority' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='src' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='dst' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='rte' type-id='80f4b756' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='ulnet_volume_entry' size-in-bits='2176' is-struct='yes' visibility='default' id='8d397089'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='capacity' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='flags' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='96'>
        <var-decl name='reserved' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='name' type-id='d1617432' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='ulnet_volume_info' size-in-bits='960' is-struct='yes' visibility='default' id='5b16c80b'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='size' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='32'>
        <var-decl name='flags' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='capacity' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='block_size' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='160'>
        <var-decl name='max_transfer' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='max_range' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='224'>
        <var-decl name='reserved' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='reconnects' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='id' type-id='59daf3ef' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='832'>
        <var-decl name='history' type-id='c1c22e6c' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='ulnet_volume_io' size-in-bits='512' is-struct='yes' visibility='default' id='b7a11f17'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='size' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='32'>
        <var-decl name='op' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='flags' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='96'>
        <var-decl name='length' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='offset' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='addr' type-id='eaa32e2f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='iov' type-id='2c556848' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='iov_count' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='352'>
        <var-decl name='reserved' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='384'>
        <var-decl name='fn' type-id='4d4fd167' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='448'>
        <var-decl name='arg' type-id='eaa32e2f' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='ulnet_volume_list_opts' size-in-bits='384' is-struct='yes' visibility='default' id='e1f61ab6'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='size' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='32'>
        <var-decl name='timeout_ms' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='target' type-id='104b704f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='fn' type-id='614ca7fa' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='arg' type-id='eaa32e2f' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='ulnet_volume_opts' size-in-bits='640' is-struct='yes' visibility='default' id='0a374e5d'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='size' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='32'>
        <var-decl name='depth' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='target' type-id='104b704f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='name' type-id='80f4b756' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='timeout_ms' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='352'>
        <var-decl name='resend_ms' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='384'>
        <var-decl name='fn' type-id='4d4fd167' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='448'>
        <var-decl name='arg' type-id='eaa32e2f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='512'>
        <var-decl name='changed_fn' type-id='4d4fd167' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='576'>
        <var-decl name='sibling' type-id='e06bf4b2' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='ulnet_work' size-in-bits='128' is-struct='yes' visibility='default' id='6b9a5a05'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='fn' type-id='9da28b70' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='next' type-id='97b5e605' visibility='default'/>
      </data-member>
    </class-decl>
    <typedef-decl name='__int32_t' type-id='95e97e5e' id='33f57a65'/>
    <typedef-decl name='__uint16_t' type-id='f0981eec' id='253c2d2a'/>
    <typedef-decl name='__uint32_t' type-id='f0981eed' id='62f1140c'/>
    <typedef-decl name='__uint64_t' type-id='f0981eeb' id='8910171f'/>
    <typedef-decl name='int32_t' type-id='33f57a65' id='3ff5601b'/>
    <typedef-decl name='size_t' type-id='f0981eeb' id='b59d7dce'/>
    <typedef-decl name='uint16_t' type-id='253c2d2a' id='149c6638'/>
    <typedef-decl name='uint32_t' type-id='62f1140c' id='8f92235e'/>
    <typedef-decl name='uint64_t' type-id='8910171f' id='9c313c2d'/>
    <typedef-decl name='ulnet_call_fn' type-id='5763df36' id='689dd816'/>
    <typedef-decl name='ulnet_client_gone_fn' type-id='7b5ced03' id='48d102dd'/>
    <typedef-decl name='ulnet_command_fn' type-id='4557f32e' id='a3ce3d07'/>
    <typedef-decl name='ulnet_core_fn' type-id='bca53239' id='b4409583'/>
    <typedef-decl name='ulnet_event_fn' type-id='6408ff82' id='c7a8ccc4'/>
    <typedef-decl name='ulnet_finding_fn' type-id='659c9859' id='0cb7737b'/>
    <typedef-decl name='ulnet_handle_t' type-id='9c313c2d' id='4a61e0a0'/>
    <typedef-decl name='ulnet_log_fn' type-id='913e6cb8' id='43ecfdee'/>
    <typedef-decl name='ulnet_node_visit_fn' type-id='b69a3b09' id='bf42b0b2'/>
    <typedef-decl name='ulnet_peer_fn' type-id='e0dc24aa' id='4b18cb76'/>
    <typedef-decl name='ulnet_peer_visit_fn' type-id='32242a49' id='7e3c6896'/>
    <typedef-decl name='ulnet_request_done_fn' type-id='8e86227f' id='421b1c38'/>
    <typedef-decl name='ulnet_request_fn' type-id='b2cc8408' id='2c931427'/>
    <typedef-decl name='ulnet_route_visit_fn' type-id='cbf2dda6' id='6d3f09c3'/>
    <typedef-decl name='ulnet_target_client_fn' type-id='66a449f2' id='84cd6793'/>
    <typedef-decl name='ulnet_target_volume_fn' type-id='b1b91a1b' id='9739dc24'/>
    <typedef-decl name='ulnet_timer_fn' type-id='c5c76c9c' id='5af3f177'/>
    <typedef-decl name='ulnet_udsp_visit_fn' type-id='8452629a' id='1ff74108'/>
    <typedef-decl name='ulnet_volume_fn' type-id='7b5ced03' id='2f22e654'/>
    <typedef-decl name='ulnet_volume_list_fn' type-id='023e1dc4' id='bdd76925'/>
    <typedef-decl name='ulnet_work_fn' type-id='fa4de274' id='a22123dd'/>
    <array-type-def dimensions='1' type-id='8f92235e' size-in-bits='96' id='6f7eb9e8'>
      <subrange length='3' type-id='f0981eeb' id='56f209d2'/>
    </array-type-def>
    <array-type-def dimensions='1' type-id='8f92235e' size-in-bits='128' id='6f6d70c7'>
      <subrange length='4' type-id='f0981eeb' id='16fe7105'/>
    </array-type-def>
    <array-type-def dimensions='1' type-id='8f92235e' size-in-bits='256' id='2f8b211b'>
      <subrange length='8' type-id='f0981eeb' id='56e0c0b1'/>
    </array-type-def>
    <array-type-def dimensions='1' type-id='9c313c2d' size-in-bits='1792' id='f8ba1a4a'>
      <subrange length='28' type-id='f0981eeb' id='3db583d7'/>
    </array-type-def>
    <array-type-def dimensions='1' type-id='9c313c2d' size-in-bits='128' id='c1c22e6c'>
      <subrange length='2' type-id='f0981eeb' id='52efc4ef'/>
    </array-type-def>
    <array-type-def dimensions='1' type-id='a7bdba9a' size-in-bits='14848' id='8423f8ec'>
      <subrange length='8' type-id='f0981eeb' id='56e0c0b1'/>
    </array-type-def>
    <array-type-def dimensions='1' type-id='1c3d5a26' size-in-bits='1536' id='dd45c478'>
      <subrange length='8' type-id='f0981eeb' id='56e0c0b1'/>
    </array-type-def>
    <union-decl name='__anonymous_union__1' size-in-bits='32' is-anonymous='yes' visibility='default' id='ac5ab596'>
      <data-member access='public'>
        <var-decl name='peer_core' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public'>
        <var-decl name='reserved' type-id='8f92235e' visibility='default'/>
      </data-member>
    </union-decl>
    <union-decl name='__anonymous_union__' size-in-bits='32' is-anonymous='yes' visibility='default' id='ac5ab595'>
      <data-member access='public'>
        <var-decl name='process' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public'>
        <var-decl name='flags' type-id='8f92235e' visibility='default'/>
      </data-member>
    </union-decl>
    <type-decl name='unnamed-enum-underlying-type-32' is-anonymous='yes' size-in-bits='32' alignment-in-bits='32' id='9cac1fee'/>
    <type-decl name='unsigned int' size-in-bits='32' id='f0981eed'/>
    <type-decl name='unsigned long int' size-in-bits='64' id='f0981eeb'/>
    <type-decl name='unsigned short int' size-in-bits='16' id='f0981eec'/>
    <pointer-type-def type-id='22c9434d' size-in-bits='64' id='7fb6da01'/>
    <pointer-type-def type-id='0860b33c' size-in-bits='64' id='9ffedd0e'/>
    <pointer-type-def type-id='a84c031d' size-in-bits='64' id='26a90f95'/>
    <qualified-type-def type-id='a84c031d' const='yes' id='9b45d938'/>
    <pointer-type-def type-id='9b45d938' size-in-bits='64' id='80f4b756'/>
    <pointer-type-def type-id='403dbc71' size-in-bits='64' id='e5f872ed'/>
    <pointer-type-def type-id='6e7ca0ec' size-in-bits='64' id='5af9f386'/>
    <pointer-type-def type-id='b1e0bc1e' size-in-bits='64' id='03d79ec8'/>
    <pointer-type-def type-id='47e1f19f' size-in-bits='64' id='8f576f9b'/>
    <qualified-type-def type-id='80f4b756' const='yes' id='b99c00c9'/>
    <pointer-type-def type-id='b99c00c9' size-in-bits='64' id='13956559'/>
    <pointer-type-def type-id='80f4b756' size-in-bits='64' id='7d3cd834'/>
    <qualified-type-def type-id='0f042891' const='yes' id='fb4943b2'/>
    <pointer-type-def type-id='fb4943b2' size-in-bits='64' id='2c556848'/>
    <qualified-type-def type-id='f5243228' const='yes' id='3d458885'/>
    <pointer-type-def type-id='3d458885' size-in-bits='64' id='23762b7d'/>
    <qualified-type-def type-id='3e666fb0' const='yes' id='64be5d6f'/>
    <pointer-type-def type-id='64be5d6f' size-in-bits='64' id='dcacd39f'/>
    <qualified-type-def type-id='a72d5ec5' const='yes' id='73fff802'/>
    <pointer-type-def type-id='73fff802' size-in-bits='64' id='c3f3a6f8'/>
    <qualified-type-def type-id='5ebde678' const='yes' id='83060b49'/>
    <pointer-type-def type-id='83060b49' size-in-bits='64' id='a583ecd9'/>
    <qualified-type-def type-id='bfee15c4' const='yes' id='8b8f7d1b'/>
    <pointer-type-def type-id='8b8f7d1b' size-in-bits='64' id='e3e21423'/>
    <qualified-type-def type-id='df0bd106' const='yes' id='33788921'/>
    <pointer-type-def type-id='33788921' size-in-bits='64' id='11bfbc51'/>
    <qualified-type-def type-id='03b07f71' const='yes' id='d46d32d2'/>
    <pointer-type-def type-id='d46d32d2' size-in-bits='64' id='5fe73c68'/>
    <qualified-type-def type-id='44f7c116' const='yes' id='e833df67'/>
    <pointer-type-def type-id='e833df67' size-in-bits='64' id='d6a88637'/>
    <qualified-type-def type-id='d92c21c4' const='yes' id='7ef9b2df'/>
    <pointer-type-def type-id='7ef9b2df' size-in-bits='64' id='d814b7af'/>
    <qualified-type-def type-id='559b2289' const='yes' id='ef148576'/>
    <pointer-type-def type-id='ef148576' size-in-bits='64' id='b94defd4'/>
    <qualified-type-def type-id='5c610fb7' const='yes' id='ac72e71e'/>
    <pointer-type-def type-id='ac72e71e' size-in-bits='64' id='ace1f6dc'/>
    <qualified-type-def type-id='9d7ed03a' const='yes' id='598213db'/>
    <pointer-type-def type-id='598213db' size-in-bits='64' id='d8c56463'/>
    <qualified-type-def type-id='e965987d' const='yes' id='4e7ef77a'/>
    <pointer-type-def type-id='4e7ef77a' size-in-bits='64' id='e1df52f0'/>
    <qualified-type-def type-id='4554fbe0' const='yes' id='87bf6abf'/>
    <pointer-type-def type-id='87bf6abf' size-in-bits='64' id='4754c88f'/>
    <qualified-type-def type-id='f4bf88ed' const='yes' id='c215a620'/>
    <pointer-type-def type-id='c215a620' size-in-bits='64' id='921461be'/>
    <qualified-type-def type-id='801ca2c5' const='yes' id='a7b1e346'/>
    <pointer-type-def type-id='a7b1e346' size-in-bits='64' id='69090304'/>
    <qualified-type-def type-id='0040c9c3' const='yes' id='24499478'/>
    <pointer-type-def type-id='24499478' size-in-bits='64' id='71d47d16'/>
    <qualified-type-def type-id='6d360152' const='yes' id='512733cb'/>
    <pointer-type-def type-id='512733cb' size-in-bits='64' id='a1b6ab33'/>
    <qualified-type-def type-id='104b704f' const='yes' id='145408a4'/>
    <pointer-type-def type-id='145408a4' size-in-bits='64' id='8e49778a'/>
    <qualified-type-def type-id='501da799' const='yes' id='054491a6'/>
    <pointer-type-def type-id='054491a6' size-in-bits='64' id='d6f11f64'/>
    <qualified-type-def type-id='58f36c08' const='yes' id='7e139eb5'/>
    <pointer-type-def type-id='7e139eb5' size-in-bits='64' id='17e2b44d'/>
    <qualified-type-def type-id='72b64467' const='yes' id='3608cf84'/>
    <pointer-type-def type-id='3608cf84' size-in-bits='64' id='bddeeeea'/>
    <qualified-type-def type-id='bfa84ebf' const='yes' id='dc1a914a'/>
    <pointer-type-def type-id='dc1a914a' size-in-bits='64' id='ddd2da20'/>
    <qualified-type-def type-id='aa24be09' const='yes' id='da173952'/>
    <pointer-type-def type-id='da173952' size-in-bits='64' id='ca8f77e8'/>
    <qualified-type-def type-id='3dcefb81' const='yes' id='2938197a'/>
    <pointer-type-def type-id='2938197a' size-in-bits='64' id='334fd8f0'/>
    <qualified-type-def type-id='ce839583' const='yes' id='c5364392'/>
    <pointer-type-def type-id='c5364392' size-in-bits='64' id='2c6c9aa8'/>
    <qualified-type-def type-id='ea58997b' const='yes' id='d230674a'/>
    <pointer-type-def type-id='d230674a' size-in-bits='64' id='4232bc20'/>
    <qualified-type-def type-id='2675c26f' const='yes' id='1eaae27e'/>
    <pointer-type-def type-id='1eaae27e' size-in-bits='64' id='9b024a3c'/>
    <qualified-type-def type-id='fe950b3f' const='yes' id='43b99a94'/>
    <pointer-type-def type-id='43b99a94' size-in-bits='64' id='5b2e991a'/>
    <qualified-type-def type-id='396ed7cc' const='yes' id='895e9b47'/>
    <pointer-type-def type-id='895e9b47' size-in-bits='64' id='aceeac97'/>
    <qualified-type-def type-id='95385245' const='yes' id='8f6a483e'/>
    <pointer-type-def type-id='8f6a483e' size-in-bits='64' id='d84f777c'/>
    <qualified-type-def type-id='89e1012e' const='yes' id='2704b007'/>
    <pointer-type-def type-id='2704b007' size-in-bits='64' id='996156d7'/>
    <qualified-type-def type-id='db836abe' const='yes' id='dc11d689'/>
    <pointer-type-def type-id='dc11d689' size-in-bits='64' id='1314e299'/>
    <qualified-type-def type-id='819e43e7' const='yes' id='c9a1ddc8'/>
    <pointer-type-def type-id='c9a1ddc8' size-in-bits='64' id='4bd04ac6'/>
    <qualified-type-def type-id='235e0eb5' const='yes' id='2350aa32'/>
    <pointer-type-def type-id='2350aa32' size-in-bits='64' id='affbc3c8'/>
    <qualified-type-def type-id='e1329aca' const='yes' id='2f3bc227'/>
    <pointer-type-def type-id='2f3bc227' size-in-bits='64' id='68127a77'/>
    <qualified-type-def type-id='d3389b9c' const='yes' id='cf86edbb'/>
    <pointer-type-def type-id='cf86edbb' size-in-bits='64' id='4267fb43'/>
    <qualified-type-def type-id='b2737fca' const='yes' id='8ab99597'/>
    <pointer-type-def type-id='8ab99597' size-in-bits='64' id='1f26b887'/>
    <qualified-type-def type-id='92a5e851' const='yes' id='612d36dc'/>
    <pointer-type-def type-id='612d36dc' size-in-bits='64' id='f02d8542'/>
    <qualified-type-def type-id='726c39bf' const='yes' id='c40ade7e'/>
    <pointer-type-def type-id='c40ade7e' size-in-bits='64' id='f11bfe3c'/>
    <qualified-type-def type-id='4495a15a' const='yes' id='7bf521d7'/>
    <pointer-type-def type-id='7bf521d7' size-in-bits='64' id='1fe48147'/>
    <qualified-type-def type-id='a3e2135a' const='yes' id='f316752f'/>
    <pointer-type-def type-id='f316752f' size-in-bits='64' id='b15a36df'/>
    <qualified-type-def type-id='8d397089' const='yes' id='1addb6e4'/>
    <pointer-type-def type-id='1addb6e4' size-in-bits='64' id='1906c64a'/>
    <qualified-type-def type-id='5b16c80b' const='yes' id='84d46fec'/>
    <pointer-type-def type-id='84d46fec' size-in-bits='64' id='e06bf4b2'/>
    <qualified-type-def type-id='b7a11f17' const='yes' id='3d18dfbc'/>
    <pointer-type-def type-id='3d18dfbc' size-in-bits='64' id='c427f922'/>
    <qualified-type-def type-id='e1f61ab6' const='yes' id='2309d8eb'/>
    <pointer-type-def type-id='2309d8eb' size-in-bits='64' id='e98037d3'/>
    <qualified-type-def type-id='0a374e5d' const='yes' id='513e4b6e'/>
    <pointer-type-def type-id='513e4b6e' size-in-bits='64' id='29107c0c'/>
    <pointer-type-def type-id='00a67afe' size-in-bits='64' id='c8dce650'/>
    <pointer-type-def type-id='b0e5d522' size-in-bits='64' id='95889ce4'/>
    <pointer-type-def type-id='6a4b9210' size-in-bits='64' id='83a36d2a'/>
    <pointer-type-def type-id='a1df684e' size-in-bits='64' id='fb3cbfb0'/>
    <pointer-type-def type-id='283e5ebb' size-in-bits='64' id='e802a867'/>
    <pointer-type-def type-id='81249be2' size-in-bits='64' id='2d50de9c'/>
    <pointer-type-def type-id='0f4d61a2' size-in-bits='64' id='83f06f74'/>
    <pointer-type-def type-id='a352a5e2' size-in-bits='64' id='a30295f4'/>
    <pointer-type-def type-id='c7773227' size-in-bits='64' id='83b95a33'/>
    <pointer-type-def type-id='5757a4f5' size-in-bits='64' id='92391669'/>
    <pointer-type-def type-id='b6d9bb83' size-in-bits='64' id='feb02ebf'/>
    <pointer-type-def type-id='f96905b6' size-in-bits='64' id='e24bc940'/>
    <pointer-type-def type-id='935b1bab' size-in-bits='64' id='3457633f'/>
    <pointer-type-def type-id='2b181d88' size-in-bits='64' id='95aa1f0a'/>
    <pointer-type-def type-id='f7b11fe1' size-in-bits='64' id='22b5cd5d'/>
    <pointer-type-def type-id='74871971' size-in-bits='64' id='8e119add'/>
    <pointer-type-def type-id='412d197c' size-in-bits='64' id='e664bd0e'/>
    <pointer-type-def type-id='b2399510' size-in-bits='64' id='213b59ca'/>
    <pointer-type-def type-id='a99f55be' size-in-bits='64' id='34733f40'/>
    <pointer-type-def type-id='066400f3' size-in-bits='64' id='469f8637'/>
    <pointer-type-def type-id='82e36da3' size-in-bits='64' id='ec6cdc67'/>
    <pointer-type-def type-id='bbbfbd24' size-in-bits='64' id='d22e5c66'/>
    <pointer-type-def type-id='ed864a17' size-in-bits='64' id='a5bbfed3'/>
    <pointer-type-def type-id='85100c55' size-in-bits='64' id='d7821321'/>
    <pointer-type-def type-id='8bb3e4d1' size-in-bits='64' id='db06e66d'/>
    <pointer-type-def type-id='418cd704' size-in-bits='64' id='82d5a5c6'/>
    <pointer-type-def type-id='e1886289' size-in-bits='64' id='9dc90815'/>
    <pointer-type-def type-id='a9bedeb9' size-in-bits='64' id='150b239d'/>
    <pointer-type-def type-id='01cc44cb' size-in-bits='64' id='6e53b397'/>
    <pointer-type-def type-id='98ad847d' size-in-bits='64' id='818ab201'/>
    <pointer-type-def type-id='c86119ef' size-in-bits='64' id='5be313eb'/>
    <pointer-type-def type-id='fe7d96b6' size-in-bits='64' id='720d01d8'/>
    <pointer-type-def type-id='99127b04' size-in-bits='64' id='7fee4616'/>
    <pointer-type-def type-id='c51bea55' size-in-bits='64' id='80e67609'/>
    <pointer-type-def type-id='eb90d285' size-in-bits='64' id='ea7501c9'/>
    <pointer-type-def type-id='99833da3' size-in-bits='64' id='245574f7'/>
    <pointer-type-def type-id='9635c09e' size-in-bits='64' id='a05c96c8'/>
    <pointer-type-def type-id='5fea13fd' size-in-bits='64' id='f65b59b9'/>
    <pointer-type-def type-id='bffc4e27' size-in-bits='64' id='cdc1b9bb'/>
    <pointer-type-def type-id='a15c9ade' size-in-bits='64' id='43238578'/>
    <pointer-type-def type-id='58b69547' size-in-bits='64' id='f7278fd3'/>
    <pointer-type-def type-id='bca53239' size-in-bits='64' id='2c12273d'/>
    <pointer-type-def type-id='9f0abeb4' size-in-bits='64' id='315d365e'/>
    <pointer-type-def type-id='8656d7e1' size-in-bits='64' id='2ae28d9d'/>
    <pointer-type-def type-id='48647ab6' size-in-bits='64' id='78d69b48'/>
    <pointer-type-def type-id='87e1af23' size-in-bits='64' id='6694d49f'/>
    <pointer-type-def type-id='49901673' size-in-bits='64' id='58e2ea8f'/>
    <pointer-type-def type-id='a32d2480' size-in-bits='64' id='cb38ab22'/>
    <pointer-type-def type-id='0738a368' size-in-bits='64' id='c7e2b6c2'/>
    <pointer-type-def type-id='b168de98' size-in-bits='64' id='e8ae7e7a'/>
    <pointer-type-def type-id='153d4b24' size-in-bits='64' id='be0f605e'/>
    <pointer-type-def type-id='f81db5ef' size-in-bits='64' id='4189f28b'/>
    <pointer-type-def type-id='76f96199' size-in-bits='64' id='913a0265'/>
    <pointer-type-def type-id='63b0e215' size-in-bits='64' id='e0c672a1'/>
    <pointer-type-def type-id='7b0d8f2d' size-in-bits='64' id='13026cb1'/>
    <pointer-type-def type-id='f163bf2e' size-in-bits='64' id='32520760'/>
    <pointer-type-def type-id='6cbae1eb' size-in-bits='64' id='d4c9f177'/>
    <pointer-type-def type-id='4f6d3311' size-in-bits='64' id='199baf2d'/>
    <pointer-type-def type-id='c536ea44' size-in-bits='64' id='97642486'/>
    <pointer-type-def type-id='8f203672' size-in-bits='64' id='68e28a1c'/>
    <pointer-type-def type-id='3d1fab33' size-in-bits='64' id='74a893a7'/>
    <pointer-type-def type-id='ae723c91' size-in-bits='64' id='d75b66a5'/>
    <pointer-type-def type-id='4123c2e5' size-in-bits='64' id='2dc970d9'/>
    <pointer-type-def type-id='9647d7b7' size-in-bits='64' id='6fc4158b'/>
    <pointer-type-def type-id='55f8c75a' size-in-bits='64' id='a84c096c'/>
    <pointer-type-def type-id='434231ac' size-in-bits='64' id='05d71ef6'/>
    <pointer-type-def type-id='fd807580' size-in-bits='64' id='7cafb7e2'/>
    <pointer-type-def type-id='b3cb0561' size-in-bits='64' id='4beba43d'/>
    <pointer-type-def type-id='dc18ab6c' size-in-bits='64' id='c29c0d46'/>
    <pointer-type-def type-id='20289c55' size-in-bits='64' id='f2133e31'/>
    <pointer-type-def type-id='9909943b' size-in-bits='64' id='d100a0ef'/>
    <pointer-type-def type-id='3f2e73a3' size-in-bits='64' id='29c6e2df'/>
    <pointer-type-def type-id='444b3a84' size-in-bits='64' id='8e75a656'/>
    <pointer-type-def type-id='d2480938' size-in-bits='64' id='5c8ca05a'/>
    <pointer-type-def type-id='4ba50216' size-in-bits='64' id='4df60430'/>
    <pointer-type-def type-id='181fb24e' size-in-bits='64' id='31b1db20'/>
    <pointer-type-def type-id='40ed3bf7' size-in-bits='64' id='6c6bbbe3'/>
    <pointer-type-def type-id='57213007' size-in-bits='64' id='11f3712b'/>
    <pointer-type-def type-id='502c00d2' size-in-bits='64' id='12f96a74'/>
    <pointer-type-def type-id='205bf30e' size-in-bits='64' id='cb3d2a78'/>
    <pointer-type-def type-id='6a362b05' size-in-bits='64' id='15260111'/>
    <pointer-type-def type-id='2a4f2c76' size-in-bits='64' id='c28ebff8'/>
    <pointer-type-def type-id='b8f488d0' size-in-bits='64' id='4f1fa482'/>
    <pointer-type-def type-id='f2570d3f' size-in-bits='64' id='ed9445ab'/>
    <pointer-type-def type-id='5d6bba51' size-in-bits='64' id='6f1572a5'/>
    <pointer-type-def type-id='0836a06f' size-in-bits='64' id='872bd863'/>
    <pointer-type-def type-id='8208e750' size-in-bits='64' id='47507faa'/>
    <pointer-type-def type-id='84ee3344' size-in-bits='64' id='4be64a8e'/>
    <pointer-type-def type-id='e183a64c' size-in-bits='64' id='8d57a486'/>
    <pointer-type-def type-id='7d6fbaa4' size-in-bits='64' id='629f4726'/>
    <pointer-type-def type-id='c43e9f81' size-in-bits='64' id='0c482115'/>
    <pointer-type-def type-id='d5f1b630' size-in-bits='64' id='1fd7049a'/>
    <pointer-type-def type-id='bdc3b5ee' size-in-bits='64' id='eb55eec0'/>
    <pointer-type-def type-id='a2a1e417' size-in-bits='64' id='6b357cb3'/>
    <pointer-type-def type-id='3207ce57' size-in-bits='64' id='14c34a73'/>
    <pointer-type-def type-id='ee9e8570' size-in-bits='64' id='a1c07c82'/>
    <pointer-type-def type-id='196bef06' size-in-bits='64' id='1f146f48'/>
    <pointer-type-def type-id='3decf0ae' size-in-bits='64' id='228d6108'/>
    <pointer-type-def type-id='937ddce3' size-in-bits='64' id='efd6bb77'/>
    <pointer-type-def type-id='2588727a' size-in-bits='64' id='4a0d3a5c'/>
    <pointer-type-def type-id='83e14a76' size-in-bits='64' id='50119298'/>
    <pointer-type-def type-id='9df91e7b' size-in-bits='64' id='b20d62cf'/>
    <pointer-type-def type-id='ee195794' size-in-bits='64' id='cff325d6'/>
    <pointer-type-def type-id='270f96b7' size-in-bits='64' id='6199e173'/>
    <pointer-type-def type-id='2c3dd0ea' size-in-bits='64' id='d391e8d4'/>
    <pointer-type-def type-id='e3e39353' size-in-bits='64' id='db853ba7'/>
    <pointer-type-def type-id='9efbfb11' size-in-bits='64' id='b9b212f5'/>
    <pointer-type-def type-id='abbb07ec' size-in-bits='64' id='4151726e'/>
    <pointer-type-def type-id='9827c000' size-in-bits='64' id='6d809172'/>
    <pointer-type-def type-id='cf9d3016' size-in-bits='64' id='c15c3050'/>
    <pointer-type-def type-id='143eb337' size-in-bits='64' id='40a2294b'/>
    <pointer-type-def type-id='f5243228' size-in-bits='64' id='a59846be'/>
    <pointer-type-def type-id='a59846be' size-in-bits='64' id='42b71afc'/>
    <pointer-type-def type-id='b59d7dce' size-in-bits='64' id='78c01427'/>
    <pointer-type-def type-id='ae2eaa42' size-in-bits='64' id='0838a534'/>
    <pointer-type-def type-id='278954a9' size-in-bits='64' id='e8b9dea5'/>
    <pointer-type-def type-id='8f92235e' size-in-bits='64' id='90421557'/>
    <pointer-type-def type-id='9c313c2d' size-in-bits='64' id='5d6479ae'/>
    <pointer-type-def type-id='dc3a0ba9' size-in-bits='64' id='cea81091'/>
    <pointer-type-def type-id='689dd816' size-in-bits='64' id='fc82fe25'/>
    <pointer-type-def type-id='a62c3497' size-in-bits='64' id='ce5aedff'/>
    <pointer-type-def type-id='ce5aedff' size-in-bits='64' id='ae24664f'/>
    <pointer-type-def type-id='48d102dd' size-in-bits='64' id='b5b2251a'/>
    <pointer-type-def type-id='a3ce3d07' size-in-bits='64' id='339187a4'/>
    <pointer-type-def type-id='44f7c116' size-in-bits='64' id='3b33786c'/>
    <pointer-type-def type-id='3b33786c' size-in-bits='64' id='78065632'/>
    <pointer-type-def type-id='f3498c4e' size-in-bits='64' id='d6598da4'/>
    <pointer-type-def type-id='fcaffcd5' size-in-bits='64' id='d1e017b5'/>
    <pointer-type-def type-id='5c610fb7' size-in-bits='64' id='f678c6ff'/>
    <pointer-type-def type-id='f678c6ff' size-in-bits='64' id='d521014f'/>
    <pointer-type-def type-id='b4409583' size-in-bits='64' id='1059044a'/>
    <pointer-type-def type-id='ff675b64' size-in-bits='64' id='b1c5c012'/>
    <pointer-type-def type-id='9d7ed03a' size-in-bits='64' id='f8be2fe8'/>
    <pointer-type-def type-id='f8be2fe8' size-in-bits='64' id='55652e66'/>
    <pointer-type-def type-id='c7a8ccc4' size-in-bits='64' id='7ad3669d'/>
    <pointer-type-def type-id='0cb7737b' size-in-bits='64' id='e271bf20'/>
    <pointer-type-def type-id='4a61e0a0' size-in-bits='64' id='c5f32955'/>
    <pointer-type-def type-id='5eb6ae8e' size-in-bits='64' id='6a7b2224'/>
    <pointer-type-def type-id='a7bdba9a' size-in-bits='64' id='2f756dd8'/>
    <pointer-type-def type-id='0183b428' size-in-bits='64' id='65b8e26e'/>
    <pointer-type-def type-id='43ecfdee' size-in-bits='64' id='184ae817'/>
    <pointer-type-def type-id='0040c9c3' size-in-bits='64' id='2711d153'/>
    <pointer-type-def type-id='2711d153' size-in-bits='64' id='fa0cc17b'/>
    <pointer-type-def type-id='c71825e8' size-in-bits='64' id='b063dd5e'/>
    <pointer-type-def type-id='104b704f' size-in-bits='64' id='93dec757'/>
    <pointer-type-def type-id='72b64467' size-in-bits='64' id='095aa1af'/>
    <pointer-type-def type-id='bf42b0b2' size-in-bits='64' id='8741cddd'/>
    <pointer-type-def type-id='4b18cb76' size-in-bits='64' id='05137221'/>
    <pointer-type-def type-id='7e3c6896' size-in-bits='64' id='ff441b95'/>
    <pointer-type-def type-id='8d70370c' size-in-bits='64' id='3d172bca'/>
    <pointer-type-def type-id='3d172bca' size-in-bits='64' id='0b7a11a0'/>
    <pointer-type-def type-id='6773fac9' size-in-bits='64' id='0c2d4b11'/>
    <pointer-type-def type-id='421b1c38' size-in-bits='64' id='ccb6ead7'/>
    <pointer-type-def type-id='2c931427' size-in-bits='64' id='4877394c'/>
    <pointer-type-def type-id='95385245' size-in-bits='64' id='f254a3c5'/>
    <pointer-type-def type-id='6d3f09c3' size-in-bits='64' id='a2441658'/>
    <pointer-type-def type-id='cdd2a229' size-in-bits='64' id='d7a85bb1'/>
    <pointer-type-def type-id='db836abe' size-in-bits='64' id='217640a4'/>
    <pointer-type-def type-id='ff35b50d' size-in-bits='64' id='8f9412ed'/>
    <pointer-type-def type-id='f128d842' size-in-bits='64' id='54197070'/>
    <pointer-type-def type-id='54197070' size-in-bits='64' id='be0bddae'/>
    <pointer-type-def type-id='b2eff4bc' size-in-bits='64' id='d19ecb4a'/>
    <pointer-type-def type-id='d19ecb4a' size-in-bits='64' id='5cfa2820'/>
    <pointer-type-def type-id='09576b0b' size-in-bits='64' id='ab82159b'/>
    <pointer-type-def type-id='ab82159b' size-in-bits='64' id='aec825a3'/>
    <pointer-type-def type-id='b02449e9' size-in-bits='64' id='0e3ada01'/>
    <pointer-type-def type-id='f3459261' size-in-bits='64' id='737d0739'/>
    <pointer-type-def type-id='737d0739' size-in-bits='64' id='e0d222e9'/>
    <pointer-type-def type-id='84cd6793' size-in-bits='64' id='50d687bc'/>
    <pointer-type-def type-id='9739dc24' size-in-bits='64' id='8bced141'/>
    <pointer-type-def type-id='6c575bb9' size-in-bits='64' id='20cc8141'/>
    <pointer-type-def type-id='20cc8141' size-in-bits='64' id='0cefbb71'/>
    <pointer-type-def type-id='5af3f177' size-in-bits='64' id='c1541a7c'/>
    <pointer-type-def type-id='90763f18' size-in-bits='64' id='f223f5fe'/>
    <pointer-type-def type-id='4495a15a' size-in-bits='64' id='fb17ff58'/>
    <pointer-type-def type-id='1ff74108' size-in-bits='64' id='109799cf'/>
    <pointer-type-def type-id='a3e2135a' size-in-bits='64' id='c5a06ac8'/>
    <pointer-type-def type-id='c5a06ac8' size-in-bits='64' id='fd8841c6'/>
    <pointer-type-def type-id='2f22e654' size-in-bits='64' id='4d4fd167'/>
    <pointer-type-def type-id='5b16c80b' size-in-bits='64' id='8b7b299b'/>
    <pointer-type-def type-id='b97108a7' size-in-bits='64' id='f78bf66f'/>
    <pointer-type-def type-id='f78bf66f' size-in-bits='64' id='f654ae9f'/>
    <pointer-type-def type-id='bdd76925' size-in-bits='64' id='614ca7fa'/>
    <pointer-type-def type-id='6b9a5a05' size-in-bits='64' id='97b5e605'/>
    <pointer-type-def type-id='a22123dd' size-in-bits='64' id='9da28b70'/>
    <pointer-type-def type-id='ee076206' size-in-bits='64' id='953b12f8'/>
    <pointer-type-def type-id='fd299465' size-in-bits='64' id='ec5c8189'/>
    <pointer-type-def type-id='cca0b933' size-in-bits='64' id='80985c97'/>
    <pointer-type-def type-id='d0052c77' size-in-bits='64' id='e3a49eeb'/>
    <pointer-type-def type-id='70112d4d' size-in-bits='64' id='f43d3481'/>
    <pointer-type-def type-id='a3016e78' size-in-bits='64' id='1fbe06c2'/>
    <pointer-type-def type-id='7f5064a2' size-in-bits='64' id='5b72f5bc'/>
    <pointer-type-def type-id='27f2e2a2' size-in-bits='64' id='da1dd6f4'/>
    <pointer-type-def type-id='f9030674' size-in-bits='64' id='3b7bc62e'/>
    <pointer-type-def type-id='c5c76c9c' size-in-bits='64' id='b7f9d8e6'/>
    <pointer-type-def type-id='74035674' size-in-bits='64' id='952af306'/>
    <pointer-type-def type-id='65c9a2a8' size-in-bits='64' id='1f6ac5aa'/>
    <pointer-type-def type-id='48b5725f' size-in-bits='64' id='eaa32e2f'/>
    <pointer-type-def type-id='3b757b4a' size-in-bits='64' id='0bc7c9b4'/>
    <pointer-type-def type-id='eaa32e2f' size-in-bits='64' id='63e171df'/>
    <class-decl name='json_t' is-struct='yes' visibility='default' is-declaration-only='yes' id='f5243228'/>
    <class-decl name='ulnet_client' is-struct='yes' visibility='default' is-declaration-only='yes' id='a62c3497'/>
    <class-decl name='ulnet_config' is-struct='yes' visibility='default' is-declaration-only='yes' id='44f7c116'/>
    <class-decl name='ulnet_core' is-struct='yes' visibility='default' is-declaration-only='yes' id='5c610fb7'/>
    <class-decl name='ulnet_engine' is-struct='yes' visibility='default' is-declaration-only='yes' id='9d7ed03a'/>
    <class-decl name='ulnet_net' is-struct='yes' visibility='default' is-declaration-only='yes' id='0040c9c3'/>
    <class-decl name='ulnet_region' is-struct='yes' visibility='default' is-declaration-only='yes' id='8d70370c'/>
    <class-decl name='ulnet_run' is-struct='yes' visibility='default' is-declaration-only='yes' id='ff35b50d'/>
    <class-decl name='ulnet_selftest' is-struct='yes' visibility='default' is-declaration-only='yes' id='f128d842'/>
    <class-decl name='ulnet_selftest_core' is-struct='yes' visibility='default' is-declaration-only='yes' id='b2eff4bc'/>
    <class-decl name='ulnet_service' is-struct='yes' visibility='default' is-declaration-only='yes' id='09576b0b'/>
    <class-decl name='ulnet_target' is-struct='yes' visibility='default' is-declaration-only='yes' id='f3459261'/>
    <class-decl name='ulnet_timer' is-struct='yes' visibility='default' is-declaration-only='yes' id='6c575bb9'/>
    <class-decl name='ulnet_volume' is-struct='yes' visibility='default' is-declaration-only='yes' id='a3e2135a'/>
    <class-decl name='ulnet_volume_list' is-struct='yes' visibility='default' is-declaration-only='yes' id='b97108a7'/>
    <type-decl name='variadic parameter type' id='2c1145c5'/>
    <type-decl name='void' id='48b5725f'/>
    <var-decl name='type_of_ulnet_backend_complete' type-id='e3a49eeb' mangled-name='type_of_ulnet_backend_complete' visibility='default' elf-symbol-id='type_of_ulnet_backend_complete'/>
    <var-decl name='type_of_ulnet_buf_get' type-id='f65b59b9' mangled-name='type_of_ulnet_buf_get' visibility='default' elf-symbol-id='type_of_ulnet_buf_get'/>
    <var-decl name='type_of_ulnet_buf_put' type-id='2c12273d' mangled-name='type_of_ulnet_buf_put' visibility='default' elf-symbol-id='type_of_ulnet_buf_put'/>
    <var-decl name='type_of_ulnet_call_cancel' type-id='6e53b397' mangled-name='type_of_ulnet_call_cancel' visibility='default' elf-symbol-id='type_of_ulnet_call_cancel'/>
    <var-decl name='type_of_ulnet_call_start' type-id='150b239d' mangled-name='type_of_ulnet_call_start' visibility='default' elf-symbol-id='type_of_ulnet_call_start'/>
    <var-decl name='type_of_ulnet_cancel' type-id='cdc1b9bb' mangled-name='type_of_ulnet_cancel' visibility='default' elf-symbol-id='type_of_ulnet_cancel'/>
    <var-decl name='type_of_ulnet_client_create' type-id='5be313eb' mangled-name='type_of_ulnet_client_create' visibility='default' elf-symbol-id='type_of_ulnet_client_create'/>
    <var-decl name='type_of_ulnet_client_destroy' type-id='9dc90815' mangled-name='type_of_ulnet_client_destroy' visibility='default' elf-symbol-id='type_of_ulnet_client_destroy'/>
    <var-decl name='type_of_ulnet_command_add' type-id='58e2ea8f' mangled-name='type_of_ulnet_command_add' visibility='default' elf-symbol-id='type_of_ulnet_command_add'/>
    <var-decl name='type_of_ulnet_command_fail' type-id='d7821321' mangled-name='type_of_ulnet_command_fail' visibility='default' elf-symbol-id='type_of_ulnet_command_fail'/>
    <var-decl name='type_of_ulnet_command_remove' type-id='2ae28d9d' mangled-name='type_of_ulnet_command_remove' visibility='default' elf-symbol-id='type_of_ulnet_command_remove'/>
    <var-decl name='type_of_ulnet_config_apply' type-id='cb38ab22' mangled-name='type_of_ulnet_config_apply' visibility='default' elf-symbol-id='type_of_ulnet_config_apply'/>
    <var-decl name='type_of_ulnet_config_destroy' type-id='f43d3481' mangled-name='type_of_ulnet_config_destroy' visibility='default' elf-symbol-id='type_of_ulnet_config_destroy'/>
    <var-decl name='type_of_ulnet_config_get_tunable' type-id='83f06f74' mangled-name='type_of_ulnet_config_get_tunable' visibility='default' elf-symbol-id='type_of_ulnet_config_get_tunable'/>
    <var-decl name='type_of_ulnet_config_import' type-id='78d69b48' mangled-name='type_of_ulnet_config_import' visibility='default' elf-symbol-id='type_of_ulnet_config_import'/>
    <var-decl name='type_of_ulnet_config_load' type-id='3457633f' mangled-name='type_of_ulnet_config_load' visibility='default' elf-symbol-id='type_of_ulnet_config_load'/>
    <var-decl name='type_of_ulnet_config_net_at' type-id='a30295f4' mangled-name='type_of_ulnet_config_net_at' visibility='default' elf-symbol-id='type_of_ulnet_config_net_at'/>
    <var-decl name='type_of_ulnet_config_net_for' type-id='e802a867' mangled-name='type_of_ulnet_config_net_for' visibility='default' elf-symbol-id='type_of_ulnet_config_net_for'/>
    <var-decl name='type_of_ulnet_config_node_at' type-id='92391669' mangled-name='type_of_ulnet_config_node_at' visibility='default' elf-symbol-id='type_of_ulnet_config_node_at'/>
    <var-decl name='type_of_ulnet_config_route_at' type-id='feb02ebf' mangled-name='type_of_ulnet_config_route_at' visibility='default' elf-symbol-id='type_of_ulnet_config_route_at'/>
    <var-decl name='type_of_ulnet_config_setting_at' type-id='2d50de9c' mangled-name='type_of_ulnet_config_setting_at' visibility='default' elf-symbol-id='type_of_ulnet_config_setting_at'/>
    <var-decl name='type_of_ulnet_config_udsp_at' type-id='e24bc940' mangled-name='type_of_ulnet_config_udsp_at' visibility='default' elf-symbol-id='type_of_ulnet_config_udsp_at'/>
    <var-decl name='type_of_ulnet_config_volume_at' type-id='83b95a33' mangled-name='type_of_ulnet_config_volume_at' visibility='default' elf-symbol-id='type_of_ulnet_config_volume_at'/>
    <var-decl name='type_of_ulnet_core_arm' type-id='818ab201' mangled-name='type_of_ulnet_core_arm' visibility='default' elf-symbol-id='type_of_ulnet_core_arm'/>
    <var-decl name='type_of_ulnet_core_attach' type-id='7cafb7e2' mangled-name='type_of_ulnet_core_attach' visibility='default' elf-symbol-id='type_of_ulnet_core_attach'/>
    <var-decl name='type_of_ulnet_core_count' type-id='8e119add' mangled-name='type_of_ulnet_core_count' visibility='default' elf-symbol-id='type_of_ulnet_core_count'/>
    <var-decl name='type_of_ulnet_core_detach' type-id='818ab201' mangled-name='type_of_ulnet_core_detach' visibility='default' elf-symbol-id='type_of_ulnet_core_detach'/>
    <var-decl name='type_of_ulnet_core_detach_step' type-id='818ab201' mangled-name='type_of_ulnet_core_detach_step' visibility='default' elf-symbol-id='type_of_ulnet_core_detach_step'/>
    <var-decl name='type_of_ulnet_core_drain' type-id='818ab201' mangled-name='type_of_ulnet_core_drain' visibility='default' elf-symbol-id='type_of_ulnet_core_drain'/>
    <var-decl name='type_of_ulnet_core_fd' type-id='95aa1f0a' mangled-name='type_of_ulnet_core_fd' visibility='default' elf-symbol-id='type_of_ulnet_core_fd'/>
    <var-decl name='type_of_ulnet_core_get_info' type-id='22b5cd5d' mangled-name='type_of_ulnet_core_get_info' visibility='default' elf-symbol-id='type_of_ulnet_core_get_info'/>
    <var-decl name='type_of_ulnet_core_send' type-id='f7278fd3' mangled-name='type_of_ulnet_core_send' visibility='default' elf-symbol-id='type_of_ulnet_core_send'/>
    <var-decl name='type_of_ulnet_core_unbind' type-id='818ab201' mangled-name='type_of_ulnet_core_unbind' visibility='default' elf-symbol-id='type_of_ulnet_core_unbind'/>
    <var-decl name='type_of_ulnet_core_wake' type-id='1fbe06c2' mangled-name='type_of_ulnet_core_wake' visibility='default' elf-symbol-id='type_of_ulnet_core_wake'/>
    <var-decl name='type_of_ulnet_counter_name' type-id='8f576f9b' mangled-name='type_of_ulnet_counter_name' visibility='default' elf-symbol-id='type_of_ulnet_counter_name'/>
    <var-decl name='type_of_ulnet_counter_read' type-id='c7e2b6c2' mangled-name='type_of_ulnet_counter_read' visibility='default' elf-symbol-id='type_of_ulnet_counter_read'/>
    <var-decl name='type_of_ulnet_devices_check' type-id='31b1db20' mangled-name='type_of_ulnet_devices_check' visibility='default' elf-symbol-id='type_of_ulnet_devices_check'/>
    <var-decl name='type_of_ulnet_engine_create' type-id='469f8637' mangled-name='type_of_ulnet_engine_create' visibility='default' elf-symbol-id='type_of_ulnet_engine_create'/>
    <var-decl name='type_of_ulnet_engine_destroy' type-id='315d365e' mangled-name='type_of_ulnet_engine_destroy' visibility='default' elf-symbol-id='type_of_ulnet_engine_destroy'/>
    <var-decl name='type_of_ulnet_expose' type-id='720d01d8' mangled-name='type_of_ulnet_expose' visibility='default' elf-symbol-id='type_of_ulnet_expose'/>
    <var-decl name='type_of_ulnet_get' type-id='7fee4616' mangled-name='type_of_ulnet_get' visibility='default' elf-symbol-id='type_of_ulnet_get'/>
    <var-decl name='type_of_ulnet_get_limits' type-id='34733f40' mangled-name='type_of_ulnet_get_limits' visibility='default' elf-symbol-id='type_of_ulnet_get_limits'/>
    <var-decl name='type_of_ulnet_last_error' type-id='e5f872ed' mangled-name='type_of_ulnet_last_error' visibility='default' elf-symbol-id='type_of_ulnet_last_error'/>
    <var-decl name='type_of_ulnet_launch' type-id='4beba43d' mangled-name='type_of_ulnet_launch' visibility='default' elf-symbol-id='type_of_ulnet_launch'/>
    <var-decl name='type_of_ulnet_log_flush' type-id='953b12f8' mangled-name='type_of_ulnet_log_flush' visibility='default' elf-symbol-id='type_of_ulnet_log_flush'/>
    <var-decl name='type_of_ulnet_log_set_handler' type-id='5b72f5bc' mangled-name='type_of_ulnet_log_set_handler' visibility='default' elf-symbol-id='type_of_ulnet_log_set_handler'/>
    <var-decl name='type_of_ulnet_log_set_level' type-id='ec5c8189' mangled-name='type_of_ulnet_log_set_level' visibility='default' elf-symbol-id='type_of_ulnet_log_set_level'/>
    <var-decl name='type_of_ulnet_log_set_writer' type-id='5b72f5bc' mangled-name='type_of_ulnet_log_set_writer' visibility='default' elf-symbol-id='type_of_ulnet_log_set_writer'/>
    <var-decl name='type_of_ulnet_log_write' type-id='80985c97' mangled-name='type_of_ulnet_log_write' visibility='default' elf-symbol-id='type_of_ulnet_log_write'/>
    <var-decl name='type_of_ulnet_mem_alloc' type-id='2dc970d9' mangled-name='type_of_ulnet_mem_alloc' visibility='default' elf-symbol-id='type_of_ulnet_mem_alloc'/>
    <var-decl name='type_of_ulnet_mem_alloc_aligned' type-id='6fc4158b' mangled-name='type_of_ulnet_mem_alloc_aligned' visibility='default' elf-symbol-id='type_of_ulnet_mem_alloc_aligned'/>
    <var-decl name='type_of_ulnet_mem_free' type-id='4df60430' mangled-name='type_of_ulnet_mem_free' visibility='default' elf-symbol-id='type_of_ulnet_mem_free'/>
    <var-decl name='type_of_ulnet_net_add' type-id='e8ae7e7a' mangled-name='type_of_ulnet_net_add' visibility='default' elf-symbol-id='type_of_ulnet_net_add'/>
    <var-decl name='type_of_ulnet_net_check_subnet' type-id='d22e5c66' mangled-name='type_of_ulnet_net_check_subnet' visibility='default' elf-symbol-id='type_of_ulnet_net_check_subnet'/>
    <var-decl name='type_of_ulnet_net_find' type-id='913a0265' mangled-name='type_of_ulnet_net_find' visibility='default' elf-symbol-id='type_of_ulnet_net_find'/>
    <var-decl name='type_of_ulnet_net_get_health' type-id='c28ebff8' mangled-name='type_of_ulnet_net_get_health' visibility='default' elf-symbol-id='type_of_ulnet_net_get_health'/>
    <var-decl name='type_of_ulnet_net_get_info' type-id='4f1fa482' mangled-name='type_of_ulnet_net_get_info' visibility='default' elf-symbol-id='type_of_ulnet_net_get_info'/>
    <var-decl name='type_of_ulnet_net_get_latency' type-id='ec6cdc67' mangled-name='type_of_ulnet_net_get_latency' visibility='default' elf-symbol-id='type_of_ulnet_net_get_latency'/>
    <var-decl name='type_of_ulnet_net_get_tunable' type-id='12f96a74' mangled-name='type_of_ulnet_net_get_tunable' visibility='default' elf-symbol-id='type_of_ulnet_net_get_tunable'/>
    <var-decl name='type_of_ulnet_net_list' type-id='c29c0d46' mangled-name='type_of_ulnet_net_list' visibility='default' elf-symbol-id='type_of_ulnet_net_list'/>
    <var-decl name='type_of_ulnet_net_remove' type-id='6c6bbbe3' mangled-name='type_of_ulnet_net_remove' visibility='default' elf-symbol-id='type_of_ulnet_net_remove'/>
    <var-decl name='type_of_ulnet_net_set_allow' type-id='11f3712b' mangled-name='type_of_ulnet_net_set_allow' visibility='default' elf-symbol-id='type_of_ulnet_net_set_allow'/>
    <var-decl name='type_of_ulnet_net_set_health' type-id='15260111' mangled-name='type_of_ulnet_net_set_health' visibility='default' elf-symbol-id='type_of_ulnet_net_set_health'/>
    <var-decl name='type_of_ulnet_net_set_tunables' type-id='11f3712b' mangled-name='type_of_ulnet_net_set_tunables' visibility='default' elf-symbol-id='type_of_ulnet_net_set_tunables'/>
    <var-decl name='type_of_ulnet_nid_distance' type-id='213b59ca' mangled-name='type_of_ulnet_nid_distance' visibility='default' elf-symbol-id='type_of_ulnet_nid_distance'/>
    <var-decl name='type_of_ulnet_nid_equal' type-id='9ffedd0e' mangled-name='type_of_ulnet_nid_equal' visibility='default' elf-symbol-id='type_of_ulnet_nid_equal'/>
    <var-decl name='type_of_ulnet_nid_expand' type-id='fb3cbfb0' mangled-name='type_of_ulnet_nid_expand' visibility='default' elf-symbol-id='type_of_ulnet_nid_expand'/>
    <var-decl name='type_of_ulnet_nid_format' type-id='03d79ec8' mangled-name='type_of_ulnet_nid_format' visibility='default' elf-symbol-id='type_of_ulnet_nid_format'/>
    <var-decl name='type_of_ulnet_nid_has_address' type-id='7fb6da01' mangled-name='type_of_ulnet_nid_has_address' visibility='default' elf-symbol-id='type_of_ulnet_nid_has_address'/>
    <var-decl name='type_of_ulnet_nid_is_external' type-id='7fb6da01' mangled-name='type_of_ulnet_nid_is_external' visibility='default' elf-symbol-id='type_of_ulnet_nid_is_external'/>
    <var-decl name='type_of_ulnet_nid_is_ipv6' type-id='7fb6da01' mangled-name='type_of_ulnet_nid_is_ipv6' visibility='default' elf-symbol-id='type_of_ulnet_nid_is_ipv6'/>
    <var-decl name='type_of_ulnet_nid_parse' type-id='83a36d2a' mangled-name='type_of_ulnet_nid_parse' visibility='default' elf-symbol-id='type_of_ulnet_nid_parse'/>
    <var-decl name='type_of_ulnet_nid_resolve' type-id='83a36d2a' mangled-name='type_of_ulnet_nid_resolve' visibility='default' elf-symbol-id='type_of_ulnet_nid_resolve'/>
    <var-decl name='type_of_ulnet_node_add' type-id='13026cb1' mangled-name='type_of_ulnet_node_add' visibility='default' elf-symbol-id='type_of_ulnet_node_add'/>
    <var-decl name='type_of_ulnet_node_discover' type-id='4189f28b' mangled-name='type_of_ulnet_node_discover' visibility='default' elf-symbol-id='type_of_ulnet_node_discover'/>
    <var-decl name='type_of_ulnet_node_list' type-id='e0c672a1' mangled-name='type_of_ulnet_node_list' visibility='default' elf-symbol-id='type_of_ulnet_node_list'/>
    <var-decl name='type_of_ulnet_node_remove' type-id='13026cb1' mangled-name='type_of_ulnet_node_remove' visibility='default' elf-symbol-id='type_of_ulnet_node_remove'/>
    <var-decl name='type_of_ulnet_node_set_health' type-id='4189f28b' mangled-name='type_of_ulnet_node_set_health' visibility='default' elf-symbol-id='type_of_ulnet_node_set_health'/>
    <var-decl name='type_of_ulnet_peer_add' type-id='cb3d2a78' mangled-name='type_of_ulnet_peer_add' visibility='default' elf-symbol-id='type_of_ulnet_peer_add'/>
    <var-decl name='type_of_ulnet_peer_list' type-id='ed9445ab' mangled-name='type_of_ulnet_peer_list' visibility='default' elf-symbol-id='type_of_ulnet_peer_list'/>
    <var-decl name='type_of_ulnet_peer_remove' type-id='cb3d2a78' mangled-name='type_of_ulnet_peer_remove' visibility='default' elf-symbol-id='type_of_ulnet_peer_remove'/>
    <var-decl name='type_of_ulnet_ping' type-id='7fee4616' mangled-name='type_of_ulnet_ping' visibility='default' elf-symbol-id='type_of_ulnet_ping'/>
    <var-decl name='type_of_ulnet_poll' type-id='818ab201' mangled-name='type_of_ulnet_poll' visibility='default' elf-symbol-id='type_of_ulnet_poll'/>
    <var-decl name='type_of_ulnet_portal_set_lazy' type-id='a84c096c' mangled-name='type_of_ulnet_portal_set_lazy' visibility='default' elf-symbol-id='type_of_ulnet_portal_set_lazy'/>
    <var-decl name='type_of_ulnet_put' type-id='7fee4616' mangled-name='type_of_ulnet_put' visibility='default' elf-symbol-id='type_of_ulnet_put'/>
    <var-decl name='type_of_ulnet_region_register' type-id='32520760' mangled-name='type_of_ulnet_region_register' visibility='default' elf-symbol-id='type_of_ulnet_region_register'/>
    <var-decl name='type_of_ulnet_region_unregister' type-id='f2133e31' mangled-name='type_of_ulnet_region_unregister' visibility='default' elf-symbol-id='type_of_ulnet_region_unregister'/>
    <var-decl name='type_of_ulnet_request_abort' type-id='6f1572a5' mangled-name='type_of_ulnet_request_abort' visibility='default' elf-symbol-id='type_of_ulnet_request_abort'/>
    <var-decl name='type_of_ulnet_request_defer' type-id='6f1572a5' mangled-name='type_of_ulnet_request_defer' visibility='default' elf-symbol-id='type_of_ulnet_request_defer'/>
    <var-decl name='type_of_ulnet_request_pull' type-id='47507faa' mangled-name='type_of_ulnet_request_pull' visibility='default' elf-symbol-id='type_of_ulnet_request_pull'/>
    <var-decl name='type_of_ulnet_request_push' type-id='47507faa' mangled-name='type_of_ulnet_request_push' visibility='default' elf-symbol-id='type_of_ulnet_request_push'/>
    <var-decl name='type_of_ulnet_request_reply' type-id='872bd863' mangled-name='type_of_ulnet_request_reply' visibility='default' elf-symbol-id='type_of_ulnet_request_reply'/>
    <var-decl name='type_of_ulnet_route_add' type-id='d4c9f177' mangled-name='type_of_ulnet_route_add' visibility='default' elf-symbol-id='type_of_ulnet_route_add'/>
    <var-decl name='type_of_ulnet_route_list' type-id='d100a0ef' mangled-name='type_of_ulnet_route_list' visibility='default' elf-symbol-id='type_of_ulnet_route_list'/>
    <var-decl name='type_of_ulnet_route_remove' type-id='be0f605e' mangled-name='type_of_ulnet_route_remove' visibility='default' elf-symbol-id='type_of_ulnet_route_remove'/>
    <var-decl name='type_of_ulnet_route_replace_all' type-id='199baf2d' mangled-name='type_of_ulnet_route_replace_all' visibility='default' elf-symbol-id='type_of_ulnet_route_replace_all'/>
    <var-decl name='type_of_ulnet_router_get_pool' type-id='05d71ef6' mangled-name='type_of_ulnet_router_get_pool' visibility='default' elf-symbol-id='type_of_ulnet_router_get_pool'/>
    <var-decl name='type_of_ulnet_routing_get' type-id='29c6e2df' mangled-name='type_of_ulnet_routing_get' visibility='default' elf-symbol-id='type_of_ulnet_routing_get'/>
    <var-decl name='type_of_ulnet_routing_set' type-id='97642486' mangled-name='type_of_ulnet_routing_set' visibility='default' elf-symbol-id='type_of_ulnet_routing_set'/>
    <var-decl name='type_of_ulnet_run_begin' type-id='8d57a486' mangled-name='type_of_ulnet_run_begin' visibility='default' elf-symbol-id='type_of_ulnet_run_begin'/>
    <var-decl name='type_of_ulnet_run_end' type-id='4be64a8e' mangled-name='type_of_ulnet_run_end' visibility='default' elf-symbol-id='type_of_ulnet_run_end'/>
    <var-decl name='type_of_ulnet_run_size' type-id='0838a534' mangled-name='type_of_ulnet_run_size' visibility='default' elf-symbol-id='type_of_ulnet_run_size'/>
    <var-decl name='type_of_ulnet_run_write_record' type-id='4be64a8e' mangled-name='type_of_ulnet_run_write_record' visibility='default' elf-symbol-id='type_of_ulnet_run_write_record'/>
    <var-decl name='type_of_ulnet_selftest_attach' type-id='0c482115' mangled-name='type_of_ulnet_selftest_attach' visibility='default' elf-symbol-id='type_of_ulnet_selftest_attach'/>
    <var-decl name='type_of_ulnet_selftest_create' type-id='68e28a1c' mangled-name='type_of_ulnet_selftest_create' visibility='default' elf-symbol-id='type_of_ulnet_selftest_create'/>
    <var-decl name='type_of_ulnet_selftest_destroy' type-id='629f4726' mangled-name='type_of_ulnet_selftest_destroy' visibility='default' elf-symbol-id='type_of_ulnet_selftest_destroy'/>
    <var-decl name='type_of_ulnet_selftest_detach' type-id='1fd7049a' mangled-name='type_of_ulnet_selftest_detach' visibility='default' elf-symbol-id='type_of_ulnet_selftest_detach'/>
    <var-decl name='type_of_ulnet_selftest_poll' type-id='eb55eec0' mangled-name='type_of_ulnet_selftest_poll' visibility='default' elf-symbol-id='type_of_ulnet_selftest_poll'/>
    <var-decl name='type_of_ulnet_service_create' type-id='80e67609' mangled-name='type_of_ulnet_service_create' visibility='default' elf-symbol-id='type_of_ulnet_service_create'/>
    <var-decl name='type_of_ulnet_service_destroy' type-id='6b357cb3' mangled-name='type_of_ulnet_service_destroy' visibility='default' elf-symbol-id='type_of_ulnet_service_destroy'/>
    <var-decl name='type_of_ulnet_setting_at' type-id='db06e66d' mangled-name='type_of_ulnet_setting_at' visibility='default' elf-symbol-id='type_of_ulnet_setting_at'/>
    <var-decl name='type_of_ulnet_setting_get' type-id='e664bd0e' mangled-name='type_of_ulnet_setting_get' visibility='default' elf-symbol-id='type_of_ulnet_setting_get'/>
    <var-decl name='type_of_ulnet_setting_set' type-id='6694d49f' mangled-name='type_of_ulnet_setting_set' visibility='default' elf-symbol-id='type_of_ulnet_setting_set'/>
    <var-decl name='type_of_ulnet_state_dir' type-id='5af9f386' mangled-name='type_of_ulnet_state_dir' visibility='default' elf-symbol-id='type_of_ulnet_state_dir'/>
    <var-decl name='type_of_ulnet_state_load' type-id='c8dce650' mangled-name='type_of_ulnet_state_load' visibility='default' elf-symbol-id='type_of_ulnet_state_load'/>
    <var-decl name='type_of_ulnet_state_save' type-id='95889ce4' mangled-name='type_of_ulnet_state_save' visibility='default' elf-symbol-id='type_of_ulnet_state_save'/>
    <var-decl name='type_of_ulnet_target_add_volume' type-id='50119298' mangled-name='type_of_ulnet_target_add_volume' visibility='default' elf-symbol-id='type_of_ulnet_target_add_volume'/>
    <var-decl name='type_of_ulnet_target_create' type-id='8e75a656' mangled-name='type_of_ulnet_target_create' visibility='default' elf-symbol-id='type_of_ulnet_target_create'/>
    <var-decl name='type_of_ulnet_target_destroy' type-id='14c34a73' mangled-name='type_of_ulnet_target_destroy' visibility='default' elf-symbol-id='type_of_ulnet_target_destroy'/>
    <var-decl name='type_of_ulnet_target_grow_volume' type-id='228d6108' mangled-name='type_of_ulnet_target_grow_volume' visibility='default' elf-symbol-id='type_of_ulnet_target_grow_volume'/>
    <var-decl name='type_of_ulnet_target_list_clients' type-id='efd6bb77' mangled-name='type_of_ulnet_target_list_clients' visibility='default' elf-symbol-id='type_of_ulnet_target_list_clients'/>
    <var-decl name='type_of_ulnet_target_list_volumes' type-id='4a0d3a5c' mangled-name='type_of_ulnet_target_list_volumes' visibility='default' elf-symbol-id='type_of_ulnet_target_list_volumes'/>
    <var-decl name='type_of_ulnet_target_remove_volume' type-id='a1c07c82' mangled-name='type_of_ulnet_target_remove_volume' visibility='default' elf-symbol-id='type_of_ulnet_target_remove_volume'/>
    <var-decl name='type_of_ulnet_target_set_access' type-id='1f146f48' mangled-name='type_of_ulnet_target_set_access' visibility='default' elf-symbol-id='type_of_ulnet_target_set_access'/>
    <var-decl name='type_of_ulnet_target_start' type-id='b20d62cf' mangled-name='type_of_ulnet_target_start' visibility='default' elf-symbol-id='type_of_ulnet_target_start'/>
    <var-decl name='type_of_ulnet_target_stop' type-id='b20d62cf' mangled-name='type_of_ulnet_target_stop' visibility='default' elf-symbol-id='type_of_ulnet_target_stop'/>
    <var-decl name='type_of_ulnet_time_ns' type-id='e8b9dea5' mangled-name='type_of_ulnet_time_ns' visibility='default' elf-symbol-id='type_of_ulnet_time_ns'/>
    <var-decl name='type_of_ulnet_timer_create' type-id='43238578' mangled-name='type_of_ulnet_timer_create' visibility='default' elf-symbol-id='type_of_ulnet_timer_create'/>
    <var-decl name='type_of_ulnet_timer_destroy' type-id='da1dd6f4' mangled-name='type_of_ulnet_timer_destroy' visibility='default' elf-symbol-id='type_of_ulnet_timer_destroy'/>
    <var-decl name='type_of_ulnet_timer_start' type-id='3b7bc62e' mangled-name='type_of_ulnet_timer_start' visibility='default' elf-symbol-id='type_of_ulnet_timer_start'/>
    <var-decl name='type_of_ulnet_timer_stop' type-id='da1dd6f4' mangled-name='type_of_ulnet_timer_stop' visibility='default' elf-symbol-id='type_of_ulnet_timer_stop'/>
    <var-decl name='type_of_ulnet_tunable_at' type-id='82d5a5c6' mangled-name='type_of_ulnet_tunable_at' visibility='default' elf-symbol-id='type_of_ulnet_tunable_at'/>
    <var-decl name='type_of_ulnet_udsp_add' type-id='74a893a7' mangled-name='type_of_ulnet_udsp_add' visibility='default' elf-symbol-id='type_of_ulnet_udsp_add'/>
    <var-decl name='type_of_ulnet_udsp_list' type-id='5c8ca05a' mangled-name='type_of_ulnet_udsp_list' visibility='default' elf-symbol-id='type_of_ulnet_udsp_list'/>
    <var-decl name='type_of_ulnet_udsp_remove' type-id='d75b66a5' mangled-name='type_of_ulnet_udsp_remove' visibility='default' elf-symbol-id='type_of_ulnet_udsp_remove'/>
    <var-decl name='type_of_ulnet_version' type-id='e5f872ed' mangled-name='type_of_ulnet_version' visibility='default' elf-symbol-id='type_of_ulnet_version'/>
    <var-decl name='type_of_ulnet_volume_cancel' type-id='d391e8d4' mangled-name='type_of_ulnet_volume_cancel' visibility='default' elf-symbol-id='type_of_ulnet_volume_cancel'/>
    <var-decl name='type_of_ulnet_volume_close' type-id='cff325d6' mangled-name='type_of_ulnet_volume_close' visibility='default' elf-symbol-id='type_of_ulnet_volume_close'/>
    <var-decl name='type_of_ulnet_volume_get_info' type-id='a5bbfed3' mangled-name='type_of_ulnet_volume_get_info' visibility='default' elf-symbol-id='type_of_ulnet_volume_get_info'/>
    <var-decl name='type_of_ulnet_volume_list_close' type-id='db853ba7' mangled-name='type_of_ulnet_volume_list_close' visibility='default' elf-symbol-id='type_of_ulnet_volume_list_close'/>
    <var-decl name='type_of_ulnet_volume_list_open' type-id='ea7501c9' mangled-name='type_of_ulnet_volume_list_open' visibility='default' elf-symbol-id='type_of_ulnet_volume_list_open'/>
    <var-decl name='type_of_ulnet_volume_open' type-id='245574f7' mangled-name='type_of_ulnet_volume_open' visibility='default' elf-symbol-id='type_of_ulnet_volume_open'/>
    <var-decl name='type_of_ulnet_volume_submit' type-id='6199e173' mangled-name='type_of_ulnet_volume_submit' visibility='default' elf-symbol-id='type_of_ulnet_volume_submit'/>
    <var-decl name='type_of_ulnet_wait' type-id='a05c96c8' mangled-name='type_of_ulnet_wait' visibility='default' elf-symbol-id='type_of_ulnet_wait'/>
    <var-decl name='type_of_ulnet_watch' type-id='7fee4616' mangled-name='type_of_ulnet_watch' visibility='default' elf-symbol-id='type_of_ulnet_watch'/>
    <function-type size-in-bits='64' id='22c9434d'>
      <parameter type-id='8e49778a'/>
      <return type-id='c894953d'/>
    </function-type>
    <function-type size-in-bits='64' id='0860b33c'>
      <parameter type-id='8e49778a'/>
      <parameter type-id='8e49778a'/>
      <return type-id='c894953d'/>
    </function-type>
    <function-type size-in-bits='64' id='403dbc71'>
      <return type-id='80f4b756'/>
    </function-type>
    <function-type size-in-bits='64' id='6e7ca0ec'>
      <parameter type-id='80f4b756'/>
      <parameter type-id='26a90f95'/>
      <parameter type-id='b59d7dce'/>
      <return type-id='80f4b756'/>
    </function-type>
    <function-type size-in-bits='64' id='b1e0bc1e'>
      <parameter type-id='8e49778a'/>
      <parameter type-id='26a90f95'/>
      <parameter type-id='b59d7dce'/>
      <return type-id='80f4b756'/>
    </function-type>
    <function-type size-in-bits='64' id='47e1f19f'>
      <parameter type-id='8f92235e'/>
      <return type-id='80f4b756'/>
    </function-type>
    <function-type size-in-bits='64' id='00a67afe'>
      <parameter type-id='80f4b756'/>
      <parameter type-id='80f4b756'/>
      <parameter type-id='3981f6ec'/>
      <parameter type-id='63e171df'/>
      <parameter type-id='78c01427'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='b0e5d522'>
      <parameter type-id='80f4b756'/>
      <parameter type-id='80f4b756'/>
      <parameter type-id='3981f6ec'/>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='b59d7dce'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='6a4b9210'>
      <parameter type-id='80f4b756'/>
      <parameter type-id='93dec757'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='a1df684e'>
      <parameter type-id='80f4b756'/>
      <parameter type-id='93dec757'/>
      <parameter type-id='8f92235e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='4557f32e'>
      <parameter type-id='23762b7d'/>
      <parameter type-id='42b71afc'/>
      <parameter type-id='eaa32e2f'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='283e5ebb'>
      <parameter type-id='d6a88637'/>
      <parameter type-id='8e49778a'/>
      <parameter type-id='d6598da4'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='81249be2'>
      <parameter type-id='d6a88637'/>
      <parameter type-id='8f92235e'/>
      <parameter type-id='7d3cd834'/>
      <parameter type-id='90421557'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='0f4d61a2'>
      <parameter type-id='d6a88637'/>
      <parameter type-id='8f92235e'/>
      <parameter type-id='80f4b756'/>
      <parameter type-id='26a90f95'/>
      <parameter type-id='b59d7dce'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='a352a5e2'>
      <parameter type-id='d6a88637'/>
      <parameter type-id='8f92235e'/>
      <parameter type-id='d6598da4'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='c7773227'>
      <parameter type-id='d6a88637'/>
      <parameter type-id='8f92235e'/>
      <parameter type-id='d1e017b5'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='5757a4f5'>
      <parameter type-id='d6a88637'/>
      <parameter type-id='8f92235e'/>
      <parameter type-id='095aa1af'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='b6d9bb83'>
      <parameter type-id='d6a88637'/>
      <parameter type-id='8f92235e'/>
      <parameter type-id='f254a3c5'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='f96905b6'>
      <parameter type-id='d6a88637'/>
      <parameter type-id='8f92235e'/>
      <parameter type-id='fb17ff58'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='935b1bab'>
      <parameter type-id='b94defd4'/>
      <parameter type-id='78065632'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='2b181d88'>
      <parameter type-id='ace1f6dc'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='f7b11fe1'>
      <parameter type-id='ace1f6dc'/>
      <parameter type-id='b1c5c012'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='74871971'>
      <parameter type-id='d8c56463'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='412d197c'>
      <parameter type-id='d8c56463'/>
      <parameter type-id='80f4b756'/>
      <parameter type-id='90421557'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='b2399510'>
      <parameter type-id='d8c56463'/>
      <parameter type-id='8e49778a'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='a99f55be'>
      <parameter type-id='d8c56463'/>
      <parameter type-id='65b8e26e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='066400f3'>
      <parameter type-id='e1df52f0'/>
      <parameter type-id='55652e66'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='82e36da3'>
      <parameter type-id='71d47d16'/>
      <parameter type-id='2f756dd8'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='bbbfbd24'>
      <parameter type-id='8e49778a'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='ed864a17'>
      <parameter type-id='b15a36df'/>
      <parameter type-id='8b7b299b'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='85100c55'>
      <parameter type-id='95e97e5e'/>
      <parameter type-id='80f4b756'/>
      <parameter is-variadic='yes'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='e1886289'>
      <parameter type-id='ce5aedff'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='a9bedeb9'>
      <parameter type-id='ce5aedff'/>
      <parameter type-id='a583ecd9'/>
      <parameter type-id='c5f32955'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='01cc44cb'>
      <parameter type-id='ce5aedff'/>
      <parameter type-id='4a61e0a0'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='98ad847d'>
      <parameter type-id='f678c6ff'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='c86119ef'>
      <parameter type-id='f678c6ff'/>
      <parameter type-id='11bfbc51'/>
      <parameter type-id='ae24664f'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='fe7d96b6'>
      <parameter type-id='f678c6ff'/>
      <parameter type-id='921461be'/>
      <parameter type-id='c5f32955'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='99127b04'>
      <parameter type-id='f678c6ff'/>
      <parameter type-id='ddd2da20'/>
      <parameter type-id='c5f32955'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='c51bea55'>
      <parameter type-id='f678c6ff'/>
      <parameter type-id='68127a77'/>
      <parameter type-id='aec825a3'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='eb90d285'>
      <parameter type-id='f678c6ff'/>
      <parameter type-id='e98037d3'/>
      <parameter type-id='f654ae9f'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='99833da3'>
      <parameter type-id='f678c6ff'/>
      <parameter type-id='29107c0c'/>
      <parameter type-id='fd8841c6'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='9635c09e'>
      <parameter type-id='f678c6ff'/>
      <parameter type-id='95e97e5e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='a15c9ade'>
      <parameter type-id='f678c6ff'/>
      <parameter type-id='c1541a7c'/>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='0cefbb71'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='58b69547'>
      <parameter type-id='f678c6ff'/>
      <parameter type-id='97b5e605'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='bffc4e27'>
      <parameter type-id='f678c6ff'/>
      <parameter type-id='4a61e0a0'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='5fea13fd'>
      <parameter type-id='f678c6ff'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='63e171df'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='bca53239'>
      <parameter type-id='f678c6ff'/>
      <parameter type-id='eaa32e2f'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='9f0abeb4'>
      <parameter type-id='f8be2fe8'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='8656d7e1'>
      <parameter type-id='f8be2fe8'/>
      <parameter type-id='80f4b756'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='48647ab6'>
      <parameter type-id='f8be2fe8'/>
      <parameter type-id='80f4b756'/>
      <parameter type-id='80f4b756'/>
      <parameter type-id='8f92235e'/>
      <parameter type-id='26a90f95'/>
      <parameter type-id='b59d7dce'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='87e1af23'>
      <parameter type-id='f8be2fe8'/>
      <parameter type-id='80f4b756'/>
      <parameter type-id='8f92235e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='49901673'>
      <parameter type-id='f8be2fe8'/>
      <parameter type-id='5fe73c68'/>
      <parameter type-id='eaa32e2f'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='a32d2480'>
      <parameter type-id='f8be2fe8'/>
      <parameter type-id='d6a88637'/>
      <parameter type-id='d814b7af'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='0738a368'>
      <parameter type-id='f8be2fe8'/>
      <parameter type-id='71d47d16'/>
      <parameter type-id='95e97e5e'/>
      <parameter type-id='80f4b756'/>
      <parameter type-id='5d6479ae'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='b168de98'>
      <parameter type-id='f8be2fe8'/>
      <parameter type-id='a1b6ab33'/>
      <parameter type-id='fa0cc17b'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='153d4b24'>
      <parameter type-id='f8be2fe8'/>
      <parameter type-id='8e49778a'/>
      <parameter type-id='8e49778a'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='76f96199'>
      <parameter type-id='f8be2fe8'/>
      <parameter type-id='8e49778a'/>
      <parameter type-id='fa0cc17b'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='63b0e215'>
      <parameter type-id='f8be2fe8'/>
      <parameter type-id='8e49778a'/>
      <parameter type-id='8741cddd'/>
      <parameter type-id='eaa32e2f'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='f81db5ef'>
      <parameter type-id='f8be2fe8'/>
      <parameter type-id='8e49778a'/>
      <parameter type-id='8f92235e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='7b0d8f2d'>
      <parameter type-id='f8be2fe8'/>
      <parameter type-id='bddeeeea'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='f163bf2e'>
      <parameter type-id='f8be2fe8'/>
      <parameter type-id='5b2e991a'/>
      <parameter type-id='0b7a11a0'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='6cbae1eb'>
      <parameter type-id='f8be2fe8'/>
      <parameter type-id='d84f777c'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='4f6d3311'>
      <parameter type-id='f8be2fe8'/>
      <parameter type-id='d84f777c'/>
      <parameter type-id='8f92235e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='c536ea44'>
      <parameter type-id='f8be2fe8'/>
      <parameter type-id='1314e299'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='8f203672'>
      <parameter type-id='f8be2fe8'/>
      <parameter type-id='affbc3c8'/>
      <parameter type-id='be0bddae'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='3d1fab33'>
      <parameter type-id='f8be2fe8'/>
      <parameter type-id='1fe48147'/>
      <parameter type-id='95e97e5e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='ae723c91'>
      <parameter type-id='f8be2fe8'/>
      <parameter type-id='95e97e5e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='b3cb0561'>
      <parameter type-id='f8be2fe8'/>
      <parameter type-id='1059044a'/>
      <parameter type-id='eaa32e2f'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='dc18ab6c'>
      <parameter type-id='f8be2fe8'/>
      <parameter type-id='fa0cc17b'/>
      <parameter type-id='8f92235e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='20289c55'>
      <parameter type-id='f8be2fe8'/>
      <parameter type-id='3d172bca'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='9909943b'>
      <parameter type-id='f8be2fe8'/>
      <parameter type-id='a2441658'/>
      <parameter type-id='eaa32e2f'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='3f2e73a3'>
      <parameter type-id='f8be2fe8'/>
      <parameter type-id='217640a4'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='444b3a84'>
      <parameter type-id='f8be2fe8'/>
      <parameter type-id='e0d222e9'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='d2480938'>
      <parameter type-id='f8be2fe8'/>
      <parameter type-id='109799cf'/>
      <parameter type-id='eaa32e2f'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='55f8c75a'>
      <parameter type-id='f8be2fe8'/>
      <parameter type-id='8f92235e'/>
      <parameter type-id='c894953d'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='4123c2e5'>
      <parameter type-id='f8be2fe8'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='95e97e5e'/>
      <parameter type-id='63e171df'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='fd807580'>
      <parameter type-id='f8be2fe8'/>
      <parameter type-id='8f92235e'/>
      <parameter type-id='d521014f'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='9647d7b7'>
      <parameter type-id='f8be2fe8'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='b59d7dce'/>
      <parameter type-id='95e97e5e'/>
      <parameter type-id='63e171df'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='434231ac'>
      <parameter type-id='f8be2fe8'/>
      <parameter type-id='8f92235e'/>
      <parameter type-id='8f92235e'/>
      <parameter type-id='d7a85bb1'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='4ba50216'>
      <parameter type-id='f8be2fe8'/>
      <parameter type-id='eaa32e2f'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='181fb24e'>
      <parameter type-id='e271bf20'/>
      <parameter type-id='eaa32e2f'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='40ed3bf7'>
      <parameter type-id='2711d153'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='57213007'>
      <parameter type-id='2711d153'/>
      <parameter type-id='13956559'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='502c00d2'>
      <parameter type-id='2711d153'/>
      <parameter type-id='80f4b756'/>
      <parameter type-id='26a90f95'/>
      <parameter type-id='b59d7dce'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='205bf30e'>
      <parameter type-id='2711d153'/>
      <parameter type-id='8e49778a'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='2a4f2c76'>
      <parameter type-id='2711d153'/>
      <parameter type-id='6a7b2224'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='b8f488d0'>
      <parameter type-id='2711d153'/>
      <parameter type-id='b063dd5e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='f2570d3f'>
      <parameter type-id='2711d153'/>
      <parameter type-id='ff441b95'/>
      <parameter type-id='eaa32e2f'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='6a362b05'>
      <parameter type-id='2711d153'/>
      <parameter type-id='8f92235e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='5d6bba51'>
      <parameter type-id='0c2d4b11'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='0836a06f'>
      <parameter type-id='0c2d4b11'/>
      <parameter type-id='aceeac97'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='8208e750'>
      <parameter type-id='0c2d4b11'/>
      <parameter type-id='8f92235e'/>
      <parameter type-id='c3f3a6f8'/>
      <parameter type-id='ccb6ead7'/>
      <parameter type-id='eaa32e2f'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='84ee3344'>
      <parameter type-id='8f9412ed'/>
      <parameter type-id='4bd04ac6'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='e183a64c'>
      <parameter type-id='8f9412ed'/>
      <parameter type-id='4bd04ac6'/>
      <parameter type-id='9c313c2d'/>
      <parameter type-id='8f92235e'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='7d6fbaa4'>
      <parameter type-id='54197070'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='c43e9f81'>
      <parameter type-id='54197070'/>
      <parameter type-id='f678c6ff'/>
      <parameter type-id='5cfa2820'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='d5f1b630'>
      <parameter type-id='d19ecb4a'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='bdc3b5ee'>
      <parameter type-id='d19ecb4a'/>
      <parameter type-id='9c313c2d'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='a2a1e417'>
      <parameter type-id='ab82159b'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='3207ce57'>
      <parameter type-id='737d0739'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='ee9e8570'>
      <parameter type-id='737d0739'/>
      <parameter type-id='80f4b756'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='196bef06'>
      <parameter type-id='737d0739'/>
      <parameter type-id='80f4b756'/>
      <parameter type-id='4267fb43'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='937ddce3'>
      <parameter type-id='737d0739'/>
      <parameter type-id='80f4b756'/>
      <parameter type-id='50d687bc'/>
      <parameter type-id='eaa32e2f'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='2588727a'>
      <parameter type-id='737d0739'/>
      <parameter type-id='80f4b756'/>
      <parameter type-id='8bced141'/>
      <parameter type-id='eaa32e2f'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='3decf0ae'>
      <parameter type-id='737d0739'/>
      <parameter type-id='80f4b756'/>
      <parameter type-id='9c313c2d'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='83e14a76'>
      <parameter type-id='737d0739'/>
      <parameter type-id='f11bfe3c'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='9df91e7b'>
      <parameter type-id='737d0739'/>
      <parameter type-id='f678c6ff'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='ee195794'>
      <parameter type-id='c5a06ac8'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='270f96b7'>
      <parameter type-id='c5a06ac8'/>
      <parameter type-id='c427f922'/>
      <parameter type-id='c5f32955'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='2c3dd0ea'>
      <parameter type-id='c5a06ac8'/>
      <parameter type-id='4a61e0a0'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='e3e39353'>
      <parameter type-id='f78bf66f'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='8bb3e4d1'>
      <parameter type-id='8f92235e'/>
      <parameter type-id='0e3ada01'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='418cd704'>
      <parameter type-id='8f92235e'/>
      <parameter type-id='f223f5fe'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='9efbfb11'>
      <parameter type-id='eaa32e2f'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='abbb07ec'>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='3981f6ec'/>
      <parameter type-id='63e171df'/>
      <parameter type-id='78c01427'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='9827c000'>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='3981f6ec'/>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='b59d7dce'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='cf9d3016'>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='5d6479ae'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='143eb337'>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='f678c6ff'/>
      <parameter type-id='63e171df'/>
      <return type-id='95e97e5e'/>
    </function-type>
    <function-type size-in-bits='64' id='ae2eaa42'>
      <return type-id='b59d7dce'/>
    </function-type>
    <function-type size-in-bits='64' id='278954a9'>
      <parameter type-id='ace1f6dc'/>
      <return type-id='9c313c2d'/>
    </function-type>
    <function-type size-in-bits='64' id='ee076206'>
      <return type-id='48b5725f'/>
    </function-type>
    <function-type size-in-bits='64' id='5763df36'>
      <parameter type-id='e3e21423'/>
      <parameter type-id='eaa32e2f'/>
      <return type-id='48b5725f'/>
    </function-type>
    <function-type size-in-bits='64' id='6408ff82'>
      <parameter type-id='4754c88f'/>
      <parameter type-id='eaa32e2f'/>
      <return type-id='48b5725f'/>
    </function-type>
    <function-type size-in-bits='64' id='659c9859'>
      <parameter type-id='69090304'/>
      <parameter type-id='eaa32e2f'/>
      <return type-id='48b5725f'/>
    </function-type>
    <function-type size-in-bits='64' id='e0dc24aa'>
      <parameter type-id='8e49778a'/>
      <parameter type-id='92e2e2cb'/>
      <parameter type-id='95e97e5e'/>
      <parameter type-id='eaa32e2f'/>
      <return type-id='48b5725f'/>
    </function-type>
    <function-type size-in-bits='64' id='b69a3b09'>
      <parameter type-id='d6f11f64'/>
      <parameter type-id='eaa32e2f'/>
      <return type-id='48b5725f'/>
    </function-type>
    <function-type size-in-bits='64' id='32242a49'>
      <parameter type-id='334fd8f0'/>
      <parameter type-id='eaa32e2f'/>
      <return type-id='48b5725f'/>
    </function-type>
    <function-type size-in-bits='64' id='cbf2dda6'>
      <parameter type-id='996156d7'/>
      <parameter type-id='eaa32e2f'/>
      <return type-id='48b5725f'/>
    </function-type>
    <function-type size-in-bits='64' id='66a449f2'>
      <parameter type-id='1f26b887'/>
      <parameter type-id='eaa32e2f'/>
      <return type-id='48b5725f'/>
    </function-type>
    <function-type size-in-bits='64' id='b1b91a1b'>
      <parameter type-id='f02d8542'/>
      <parameter type-id='eaa32e2f'/>
      <return type-id='48b5725f'/>
    </function-type>
    <function-type size-in-bits='64' id='8452629a'>
      <parameter type-id='1fe48147'/>
      <parameter type-id='eaa32e2f'/>
      <return type-id='48b5725f'/>
    </function-type>
    <function-type size-in-bits='64' id='fd299465'>
      <parameter type-id='ba20067c'/>
      <return type-id='48b5725f'/>
    </function-type>
    <function-type size-in-bits='64' id='cca0b933'>
      <parameter type-id='ba20067c'/>
      <parameter type-id='80f4b756'/>
      <parameter type-id='80f4b756'/>
      <return type-id='48b5725f'/>
    </function-type>
    <function-type size-in-bits='64' id='913e6cb8'>
      <parameter type-id='ba20067c'/>
      <parameter type-id='80f4b756'/>
      <parameter type-id='eaa32e2f'/>
      <return type-id='48b5725f'/>
    </function-type>
    <function-type size-in-bits='64' id='023e1dc4'>
      <parameter type-id='95e97e5e'/>
      <parameter type-id='1906c64a'/>
      <parameter type-id='8f92235e'/>
      <parameter type-id='eaa32e2f'/>
      <return type-id='48b5725f'/>
    </function-type>
    <function-type size-in-bits='64' id='7b5ced03'>
      <parameter type-id='95e97e5e'/>
      <parameter type-id='eaa32e2f'/>
      <return type-id='48b5725f'/>
    </function-type>
    <function-type size-in-bits='64' id='d0052c77'>
      <parameter type-id='cea81091'/>
      <parameter type-id='95e97e5e'/>
      <return type-id='48b5725f'/>
    </function-type>
    <function-type size-in-bits='64' id='70112d4d'>
      <parameter type-id='3b33786c'/>
      <return type-id='48b5725f'/>
    </function-type>
    <function-type size-in-bits='64' id='a3016e78'>
      <parameter type-id='f678c6ff'/>
      <return type-id='48b5725f'/>
    </function-type>
    <function-type size-in-bits='64' id='fa4de274'>
      <parameter type-id='f678c6ff'/>
      <parameter type-id='97b5e605'/>
      <return type-id='48b5725f'/>
    </function-type>
    <function-type size-in-bits='64' id='7f5064a2'>
      <parameter type-id='184ae817'/>
      <parameter type-id='eaa32e2f'/>
      <return type-id='48b5725f'/>
    </function-type>
    <function-type size-in-bits='64' id='8e86227f'>
      <parameter type-id='0c2d4b11'/>
      <parameter type-id='95e97e5e'/>
      <parameter type-id='eaa32e2f'/>
      <return type-id='48b5725f'/>
    </function-type>
    <function-type size-in-bits='64' id='b2cc8408'>
      <parameter type-id='0c2d4b11'/>
      <parameter type-id='eaa32e2f'/>
      <return type-id='48b5725f'/>
    </function-type>
    <function-type size-in-bits='64' id='27f2e2a2'>
      <parameter type-id='20cc8141'/>
      <return type-id='48b5725f'/>
    </function-type>
    <function-type size-in-bits='64' id='f9030674'>
      <parameter type-id='20cc8141'/>
      <parameter type-id='8f92235e'/>
      <return type-id='48b5725f'/>
    </function-type>
    <function-type size-in-bits='64' id='c5c76c9c'>
      <parameter type-id='eaa32e2f'/>
      <return type-id='48b5725f'/>
    </function-type>
    <function-type size-in-bits='64' id='74035674'>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='cea81091'/>
      <return type-id='48b5725f'/>
    </function-type>
    <function-type size-in-bits='64' id='65c9a2a8'>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='8f92235e'/>
      <return type-id='48b5725f'/>
    </function-type>
    <function-type size-in-bits='64' id='3b757b4a'>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='8f92235e'/>
      <return type-id='eaa32e2f'/>
    </function-type>
  </abi-instr>
</abi-corpus>
