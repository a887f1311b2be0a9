//! The numbers that the game's messages are made of. All are big-endian (chapter 22).

use super::geometry::Vector;

/// Builds a message.
#[derive(Debug, Default)]
pub struct Writer(pub Vec<u8>);

impl Writer {
    pub fn bytes(&mut self, bytes: &[u8]) -> &mut Self {
        self.0.extend_from_slice(bytes);
        self
    }

    pub fn u8(&mut self, value: u8) -> &mut Self {
        self.bytes(&[value])
    }

    pub fn u16(&mut self, value: u16) -> &mut Self {
        self.bytes(&value.to_be_bytes())
    }

    pub fn u32(&mut self, value: u32) -> &mut Self {
        self.bytes(&value.to_be_bytes())
    }

    /// Its length in one byte, which is enough for any name, and then its UTF-8.
    pub fn name(&mut self, name: &str) -> &mut Self {
        self.u8(name.len() as u8).bytes(name.as_bytes())
    }

    /// A place on the field, as two `u16`.
    pub fn position(&mut self, position: Vector) -> &mut Self {
        self.u16(position.x as u16).u16(position.y as u16)
    }

    /// A vector that [fits](is_offset) in two `i8`.
    pub fn offset(&mut self, offset: Vector) -> &mut Self {
        self.u8(offset.x as u8).u8(offset.y as u8)
    }
}

/// Whether [`Writer::offset`] can write `vector`.
pub fn is_offset(vector: Vector) -> bool {
    i8::try_from(vector.x).is_ok() && i8::try_from(vector.y).is_ok()
}

/// Takes a message apart. Each method returns `None` if the message ends too soon.
#[derive(Debug)]
pub struct Reader<'a>(pub &'a [u8]);

impl<'a> Reader<'a> {
    fn array<const N: usize>(&mut self) -> Option<[u8; N]> {
        let (first, rest) = self.0.split_first_chunk()?;
        self.0 = rest;
        Some(*first)
    }

    pub fn u8(&mut self) -> Option<u8> {
        self.array().map(u8::from_be_bytes)
    }

    pub fn u16(&mut self) -> Option<u16> {
        self.array().map(u16::from_be_bytes)
    }

    pub fn u32(&mut self) -> Option<u32> {
        self.array().map(u32::from_be_bytes)
    }

    pub fn position(&mut self) -> Option<Vector> {
        Some(Vector::new(self.u16()?.into(), self.u16()?.into()))
    }

    pub fn offset(&mut self) -> Option<Vector> {
        self.array().map(|[x, y]| Vector::new((x as i8).into(), (y as i8).into()))
    }

    pub fn name(&mut self) -> Option<&'a str> {
        let length = self.u8()?.into();
        str::from_utf8(self.0.split_off(..length)?).ok()
    }

    /// All that is left.
    pub fn rest(&mut self) -> &'a [u8] {
        std::mem::take(&mut self.0)
    }

    /// All that is left, if it is UTF-8.
    pub fn text(&mut self) -> Option<&'a str> {
        str::from_utf8(self.rest()).ok()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}
