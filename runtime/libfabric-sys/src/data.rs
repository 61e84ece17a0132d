//! Attributes, messages and completions.

use crate::Unused;
use core::ffi::{c_char, c_int, c_void};

structs! {
    DATA_FIELDS;
    fi_info {
        next: *mut fi_info, caps: u64, mode: u64, addr_format: u32, src_addrlen: usize, dest_addrlen: usize,
        src_addr: *mut c_void, dest_addr: Unused, handle: Unused, tx_attr: *mut fi_tx_attr,
        rx_attr: *mut fi_rx_attr, ep_attr: *mut fi_ep_attr, domain_attr: *mut fi_domain_attr,
        fabric_attr: *mut fi_fabric_attr, nic: *const fid_nic,
    }
    fid_nic { fid: crate::fid, device_attr: Unused, bus_attr: *const fi_bus_attr, link_attr: *const fi_link_attr }
    fi_bus_attr { bus_type: c_int, attr: fi_pci_attr }
    fi_pci_attr { domain_id: u16, bus_id: u8, device_id: u8, function_id: u8 }
    fi_link_attr { address: Unused, mtu: usize, speed: usize }
    fi_tx_attr { caps: u64, mode: u64, op_flags: u64, msg_order: u64, comp_order: u64, inject_size: usize }
    fi_rx_attr {
        caps: u64, mode: u64, op_flags: u64, msg_order: u64, comp_order: u64, total_buffered_recv: usize, size: usize,
    }
    fi_ep_attr { r#type: c_int, protocol: u32, protocol_version: u32, max_msg_size: usize }
    fi_domain_attr {
        domain: Unused, name: *mut c_char, threading: c_int, control_progress: c_int, data_progress: c_int,
        resource_mgmt: c_int, av_type: c_int, mr_mode: c_int, mr_key_size: usize,
    }
    fi_fabric_attr { fabric: Unused, name: *mut c_char, prov_name: *mut c_char }
    fi_av_attr {
        r#type: c_int, rx_ctx_bits: c_int, count: usize, ep_per_node: usize, name: Unused, map_addr: Unused,
        flags: u64,
    }
    fi_cq_attr {
        size: usize, flags: u64, format: c_int, wait_obj: c_int, signaling_vector: c_int, wait_cond: c_int,
        wait_set: Unused,
    }
    fi_atomic_attr { count: usize, size: usize }

    iovec { iov_base: *mut c_void, iov_len: usize }
    fi_ioc { addr: *mut c_void, count: usize }
    fi_rma_iov { addr: u64, len: usize, key: u64 }
    fi_rma_ioc { addr: u64, count: usize, key: u64 }
    fi_context2 { internal: [Unused; 8] }
    fi_msg {
        msg_iov: *const iovec, desc: *mut *mut c_void, iov_count: usize, addr: u64, context: *mut c_void,
        data: u64,
    }
    fi_msg_rma {
        msg_iov: *const iovec, desc: *mut *mut c_void, iov_count: usize, addr: u64, rma_iov: *const fi_rma_iov,
        rma_iov_count: usize, context: *mut c_void, data: u64,
    }
    fi_msg_atomic {
        msg_iov: *const fi_ioc, desc: *mut *mut c_void, iov_count: usize, addr: u64, rma_iov: *const fi_rma_ioc,
        rma_iov_count: usize, datatype: c_int, op: c_int, context: *mut c_void, data: u64,
    }

    fi_cq_msg_entry { op_context: *mut c_void, flags: u64, len: usize }
    fi_cq_err_entry {
        op_context: *mut c_void, flags: u64, len: usize, buf: Unused, data: u64, tag: u64, olen: usize,
        err: c_int, prov_errno: c_int, err_data: Unused, err_data_size: usize,
    }
}
