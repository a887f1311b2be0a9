//! A queue of frames in one buffer, so that adding a frame seldom allocates (chapter 23).

const HEADER: usize = size_of::<usize>();
/// In place of a length, this stands for a frame that the codec has skipped.
const OVERSIZE: usize = usize::MAX;

#[derive(Default)]
pub(super) struct Frames {
    /// Each frame's length, and then its bytes.
    bytes: Vec<u8>,
    /// Where the first frame that has not been popped starts.
    start: usize,
}

pub(super) struct Oversize;

impl Frames {
    pub const EMPTY: Self = Self { bytes: Vec::new(), start: 0 };

    /// `expected` is how many bytes of frames and headers are likely to come in all.
    #[inline]
    pub fn push(&mut self, frame: &[u8], expected: usize) {
        if self.bytes.capacity() == 0 {
            self.bytes = Vec::with_capacity(expected.max(HEADER + frame.len()));
        }
        self.bytes.extend_from_slice(&frame.len().to_ne_bytes());
        self.bytes.extend_from_slice(frame);
    }

    /// Moves all of `more` to the end. Nothing has been popped from either.
    #[inline]
    pub fn append(&mut self, more: &mut Self) {
        match self.bytes.is_empty() {
            true => std::mem::swap(self, more),
            false => self.bytes.extend(std::mem::take(&mut more.bytes)),
        }
    }

    pub fn push_oversize(&mut self) {
        self.bytes.extend_from_slice(&OVERSIZE.to_ne_bytes());
    }

    #[inline]
    pub fn pop(&mut self) -> Option<Result<Vec<u8>, Oversize>> {
        let (header, rest) = self.bytes[self.start..].split_first_chunk()?;
        let len = usize::from_ne_bytes(*header);
        self.start += HEADER;
        if len == OVERSIZE {
            return Some(Err(Oversize));
        }
        if self.bytes.capacity() > 2 * (HEADER + len) || len < rest.len() {
            self.start += len;
            return Some(Ok(rest[..len].to_vec()));
        }
        // The last frame fills most of the buffer, so it is given that and needs none of its own.
        let Self { mut bytes, start } = std::mem::take(self);
        bytes.copy_within(start.., 0);
        bytes.truncate(len);
        Some(Ok(bytes))
    }

    /// The bytes that are queued, with their headers.
    #[inline]
    pub fn size(&self) -> usize {
        self.bytes.len() - self.start
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.size() == 0
    }

    /// The memory that it holds.
    pub fn footprint(&self) -> usize {
        self.bytes.capacity()
    }
}
