//! Objects and their tables of operations.

use crate::*;
use core::ffi::{c_char, c_int, c_void};

/// The descriptor of a registered buffer, or an array of them.
type Descriptors = *mut *mut c_void;
/// Gives how many elements of a type one atomic operation can take.
type AtomicValid = unsafe extern "C" fn(*mut fid_ep, c_int, c_int, *mut usize) -> c_int;
/// Opens an object of type `T` in a parent `P`, from attributes `A`.
pub type Open<P, A, T> = unsafe extern "C" fn(*mut P, *mut A, *mut *mut T, *mut c_void) -> c_int;

pub type fi_version = unsafe extern "C" fn() -> u32;
pub type fi_strerror = unsafe extern "C" fn(c_int) -> *const c_char;
pub type fi_dupinfo = unsafe extern "C" fn(*const fi_info) -> *mut fi_info;
pub type fi_freeinfo = unsafe extern "C" fn(*mut fi_info);
pub type fi_fabric = unsafe extern "C" fn(*mut fi_fabric_attr, *mut *mut fid_fabric, *mut c_void) -> c_int;
pub type fi_getinfo =
    unsafe extern "C" fn(u32, *const c_char, *const c_char, u64, *const fi_info, *mut *mut fi_info) -> c_int;

structs! {
    OBJECT_FIELDS;
    fid { fclass: usize, context: Unused, ops: *const fi_ops }
    fi_ops {
        size: usize,
        close: unsafe extern "C" fn(*mut fid) -> c_int,
        bind: unsafe extern "C" fn(*mut fid, *mut fid, u64) -> c_int,
        control: unsafe extern "C" fn(*mut fid, c_int, *mut c_void) -> c_int,
    }

    fid_fabric { fid: fid, ops: *const fi_ops_fabric }
    fi_ops_fabric {
        size: usize,
        domain: Open<fid_fabric, fi_info, fid_domain>,
        passive_ep: Unused, eq_open: Unused, wait_open: Unused,
        trywait: unsafe extern "C" fn(*mut fid_fabric, *mut *mut fid, c_int) -> c_int,
    }

    fid_domain { fid: fid, ops: *const fi_ops_domain, mr: *const fi_ops_mr }
    fi_ops_domain {
        size: usize,
        av_open: Open<fid_domain, fi_av_attr, fid_av>,
        cq_open: Open<fid_domain, fi_cq_attr, fid_cq>,
        endpoint: Open<fid_domain, fi_info, fid_ep>,
        scalable_ep: Unused, cntr_open: Unused, poll_open: Unused, stx_ctx: Unused, srx_ctx: Unused,
        query_atomic: Option<unsafe extern "C" fn(*mut fid_domain, c_int, c_int, *mut fi_atomic_attr, u64) -> c_int>,
    }

    fid_mr { fid: fid, mem_desc: *mut c_void, key: u64 }
    fi_ops_mr {
        size: usize,
        reg: unsafe extern "C" fn(
            *mut fid, *const c_void, usize, u64, u64, u64, u64, *mut *mut fid_mr, *mut c_void,
        ) -> c_int,
    }

    fid_av { fid: fid, ops: *const fi_ops_av }
    fi_ops_av {
        size: usize,
        insert: unsafe extern "C" fn(*mut fid_av, *const c_void, usize, *mut u64, u64, *mut c_void) -> c_int,
    }

    fid_cq { fid: fid, ops: *const fi_ops_cq }
    fi_ops_cq {
        size: usize,
        read: unsafe extern "C" fn(*mut fid_cq, *mut c_void, usize) -> isize,
        readfrom: Unused,
        readerr: unsafe extern "C" fn(*mut fid_cq, *mut fi_cq_err_entry, u64) -> isize,
        sread: Unused, sreadfrom: Unused, signal: Unused,
        strerror: Option<unsafe extern "C" fn(*mut fid_cq, c_int, Unused, *mut c_char, usize) -> *const c_char>,
    }

    fid_ep {
        fid: fid, ops: Unused, cm: *const fi_ops_cm, msg: *const fi_ops_msg, rma: *const fi_ops_rma,
        tagged: Unused, atomic: *const fi_ops_atomic,
    }
    fi_ops_cm {
        size: usize,
        setname: Unused,
        getname: unsafe extern "C" fn(*mut fid, *mut c_void, *mut usize) -> c_int,
    }
    fi_ops_msg {
        size: usize,
        recv: unsafe extern "C" fn(*mut fid_ep, *mut c_void, usize, *mut c_void, u64, *mut c_void) -> isize,
        recvv: Unused, recvmsg: Unused, send: Unused, sendv: Unused,
        sendmsg: unsafe extern "C" fn(*mut fid_ep, *const fi_msg, u64) -> isize,
        inject: unsafe extern "C" fn(*mut fid_ep, *const c_void, usize, u64) -> isize,
    }
    fi_ops_rma {
        size: usize,
        read: Unused, readv: Unused,
        readmsg: unsafe extern "C" fn(*mut fid_ep, *const fi_msg_rma, u64) -> isize,
        write: Unused, writev: Unused,
        writemsg: unsafe extern "C" fn(*mut fid_ep, *const fi_msg_rma, u64) -> isize,
    }
    fi_ops_atomic {
        size: usize,
        write: Unused, writev: Unused,
        writemsg: unsafe extern "C" fn(*mut fid_ep, *const fi_msg_atomic, u64) -> isize,
        inject: Unused, readwrite: Unused, readwritev: Unused,
        readwritemsg: unsafe extern "C" fn(
            *mut fid_ep, *const fi_msg_atomic, *mut fi_ioc, Descriptors, usize, u64,
        ) -> isize,
        compwrite: Unused, compwritev: Unused,
        compwritemsg: unsafe extern "C" fn(
            *mut fid_ep, *const fi_msg_atomic, *const fi_ioc, Descriptors, usize, *mut fi_ioc, Descriptors, usize, u64,
        ) -> isize,
        writevalid: Unused, readwritevalid: AtomicValid, compwritevalid: AtomicValid,
    }
}
