//! The two halves of a codec, each with the codec's type forgotten (chapter 15).

use std::any::Any;

use super::traits::{Codec, Decoded};
use crate::net::outgoing::Output;
use crate::net::transport::Transport;

/// The half that many sessions share.
pub(crate) trait Encoder: Any + Send + Sync {
    fn put_frame(&self, frame: &[u8], output: &mut Output);
    fn to_vec(&self, frame: &[u8]) -> Vec<u8>;
    fn ping_to_vec(&self) -> Vec<u8>;
    fn expects_pongs(&self) -> bool;
    fn make_transport(&self) -> Option<Box<dyn Transport>>;
}

impl<C: Codec> Encoder for C {
    #[inline(always)]
    fn put_frame(&self, frame: &[u8], output: &mut Output) {
        output.put_whole(|output| self.encode(frame, output));
    }

    fn to_vec(&self, frame: &[u8]) -> Vec<u8> {
        let mut output = Output::new();
        // Enough for most framings, so that the vector need not grow.
        output.bytes().reserve_exact(frame.len() + 16);
        self.put_frame(frame, &mut output);
        std::mem::take(output.bytes())
    }

    fn ping_to_vec(&self) -> Vec<u8> {
        let mut output = Output::new();
        self.ping(&mut output);
        std::mem::take(output.bytes())
    }

    fn expects_pongs(&self) -> bool {
        self.is_ping_answered()
    }

    fn make_transport(&self) -> Option<Box<dyn Transport>> {
        self.transport()
    }
}

/// The half that each session has for itself.
pub(crate) trait Decoder: Send + Sync {
    fn next<'a>(&'a mut self, input: &'a [u8]) -> Decoded<'a>;
    fn last<'a>(&'a mut self, rest: &'a [u8]) -> Option<&'a [u8]>;
    fn why_invalid(&self, input: &[u8]) -> String;
}

impl<C: Codec> Decoder for C {
    #[inline]
    fn next<'a>(&'a mut self, input: &'a [u8]) -> Decoded<'a> {
        self.decode(input)
    }

    fn last<'a>(&'a mut self, rest: &'a [u8]) -> Option<&'a [u8]> {
        self.decode_last(rest)
    }

    fn why_invalid(&self, input: &[u8]) -> String {
        self.explain(input)
    }
}
