//! Fields packed into bytes, for what PEs send each other. All PEs run one build, so the byte order is native.

use bytemuck::Pod;

/// Appends fields to a buffer.
pub(crate) trait Pack {
    fn pack<T: Pod>(&mut self, value: T) -> &mut Self;
    /// Appends a length and that many bytes.
    fn pack_bytes(&mut self, bytes: &[u8]) -> &mut Self;
    /// Appends zeros up to a multiple of 8 bytes.
    fn pad(&mut self);
}

impl Pack for Vec<u8> {
    #[inline]
    fn pack<T: Pod>(&mut self, value: T) -> &mut Self {
        self.extend_from_slice(bytemuck::bytes_of(&value));
        self
    }

    fn pack_bytes(&mut self, bytes: &[u8]) -> &mut Self {
        self.pack(bytes.len() as u32).extend_from_slice(bytes);
        self
    }

    #[inline]
    fn pad(&mut self) {
        self.resize(self.len().next_multiple_of(8), 0);
    }
}

/// Takes fields off the front of a buffer. Each gives `None` if the buffer is too short.
pub(crate) trait Unpack<'a> {
    fn unpack<T: Pod>(&mut self) -> Option<T>;
    fn unpack_bytes(&mut self) -> Option<&'a [u8]>;
    /// Takes `len` bytes and their padding.
    fn unpack_padded(&mut self, len: usize) -> Option<&'a [u8]>;
}

impl<'a> Unpack<'a> for &'a [u8] {
    #[inline]
    fn unpack<T: Pod>(&mut self) -> Option<T> {
        self.split_off(..size_of::<T>()).map(bytemuck::pod_read_unaligned)
    }

    fn unpack_bytes(&mut self) -> Option<&'a [u8]> {
        let len = self.unpack::<u32>()?;
        self.split_off(..len as usize)
    }

    #[inline]
    fn unpack_padded(&mut self, len: usize) -> Option<&'a [u8]> {
        Some(&self.split_off(..len.next_multiple_of(8))?[..len])
    }
}
