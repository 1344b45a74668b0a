//! Moves frames between a stream and one end of a connection, and notices silence.
//!
//! One task reads and writes, so no lock guards the stream. It never stops reading: an end that is
//! full says so in a frame. Cancellations and beats therefore always get through.

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::Bytes;
use tokio::io::{AsyncReadExt, AsyncWrite};
use tokio::time::{Instant, Interval, MissedTickBehavior, interval_at};

use crate::error::Fault;
use crate::frame::{self, Header, Kind};
use crate::network::Stream;

/// An end that has written no message for a whole tick writes a beat.
pub(crate) const TICK: Duration = Duration::from_millis(500);
/// Silence is counted in ticks, so that an end that was itself paused does not blame the other.
const SILENT_TICKS: u32 = 6;
/// How long a connection may be silent, and how long its handshake may take.
pub(crate) const PATIENCE: Duration = TICK.saturating_mul(SILENT_TICKS);
/// The most calls that are open on one connection.
pub(crate) const MAX_CALLS: usize = 4096;
/// Frames are gathered into one write until they reach this.
const BATCH_BYTES: usize = 64 << 10;
/// The least room that a read is given.
const READ_BYTES: usize = 16 << 10;

/// The calling or the serving end.
pub(crate) trait End {
    /// Takes a verified frame other than a beat.
    fn receive(&mut self, header: Header, payload: &[u8]) -> Result<(), Fault>;

    /// Takes in what other tasks have to send, and has this one woken when there is more.
    fn collect(&mut self, context: &mut Context<'_>);

    /// The next frame to write.
    fn next_frame(&mut self) -> Option<(Header, Bytes)>;

    /// Asked once before a small write: whether other tasks may be about to add frames.
    fn expects_more(&mut self) -> bool;

    /// Called every [`TICK`]. An error ends the connection.
    fn tick(&mut self) -> Result<(), Fault> {
        Ok(())
    }
}

/// Runs a connection until it ends, and says why it did.
pub(crate) async fn drive(stream: Box<dyn Stream>, end: impl End) -> Fault {
    let mut ticks = interval_at(Instant::now() + TICK, TICK);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let (input, output) = (Input::default(), Output::default());
    let mut connection = Connection { stream, end, ticks, input, output };
    poll_fn(|context| connection.advance(context).err().map_or(Poll::Pending, Poll::Ready)).await
}

struct Connection<E> {
    stream: Box<dyn Stream>,
    end: E,
    ticks: Interval,
    input: Input,
    output: Output,
}

#[derive(Default)]
struct Input {
    /// Between reads, less than one frame.
    bytes: Vec<u8>,
    silent_ticks: u32,
}

#[derive(Default)]
struct Output {
    batch: Vec<u8>,
    written: usize,
    /// Whether the batch takes no more frames.
    sealed: bool,
    /// Whether other tasks have had their turn to add to the batch.
    yielded: bool,
    /// Whether any message was written since the last tick.
    active: bool,
}

impl<E: End> Connection<E> {
    /// Does all that can be done without waiting.
    fn advance(&mut self, context: &mut Context<'_>) -> Result<(), Fault> {
        while self.ticks.poll_tick(context).is_ready() {
            self.tick()?;
        }
        loop {
            let read = self.read(context)?;
            self.end.collect(context);
            if !self.output.sealed && !self.gather(context) {
                return Ok(());
            }
            if !self.write(context)? && !read {
                return Ok(());
            }
        }
    }

    fn tick(&mut self) -> Result<(), Fault> {
        let Self { input, output, .. } = self;
        input.silent_ticks += 1;
        if input.silent_ticks > SILENT_TICKS {
            return Err(Fault::Silent);
        }
        if !std::mem::take(&mut output.active) && output.batch.is_empty() {
            output.batch.shrink_to(READ_BYTES);
            frame::write(Header::new(Kind::Beat, 0), &[], &mut output.batch);
            if input.bytes.is_empty() {
                input.bytes.shrink_to(READ_BYTES);
            }
        }
        self.end.tick()
    }

    /// Reads once, and says whether anything came.
    fn read(&mut self, context: &mut Context<'_>) -> Result<bool, Fault> {
        let bytes = &mut self.input.bytes;
        bytes.reserve(READ_BYTES);
        match pin!(self.stream.read_buf(bytes)).poll(context)? {
            Poll::Pending => return Ok(false),
            Poll::Ready(0) => return Err(Fault::Closed),
            Poll::Ready(_) => self.input.silent_ticks = 0,
        }
        let mut rest = &bytes[..];
        while let Some((header, payload)) = frame::read(&mut rest)? {
            if header.kind != Kind::Beat {
                self.end.receive(header, payload)?;
            }
        }
        let used = bytes.len() - rest.len();
        bytes.drain(..used);
        Ok(true)
    }

    /// Fills the batch. False means that the task should first give way to others.
    fn gather(&mut self, context: &mut Context<'_>) -> bool {
        let output = &mut self.output;
        while output.batch.len() < BATCH_BYTES
            && let Some((header, payload)) = self.end.next_frame()
        {
            frame::write(header, &payload, &mut output.batch);
            output.active = true;
        }
        // tokio runs a woken task next, so without this each frame would get a write of its own.
        let has_room = (1..BATCH_BYTES).contains(&output.batch.len());
        if has_room && !output.yielded && self.end.expects_more() {
            output.yielded = true;
            context.waker().wake_by_ref();
            return false;
        }
        output.sealed = !output.batch.is_empty();
        true
    }

    /// Writes what it can of the batch, and says whether it finished one.
    fn write(&mut self, context: &mut Context<'_>) -> Result<bool, Fault> {
        let output = &mut self.output;
        if !output.sealed {
            return Ok(false);
        }
        while output.written < output.batch.len() {
            let rest = &output.batch[output.written..];
            match Pin::new(&mut self.stream).poll_write(context, rest)? {
                Poll::Pending => return Ok(false),
                Poll::Ready(0) => return Err(Fault::Closed),
                Poll::Ready(count) => output.written += count,
            }
        }
        if Pin::new(&mut self.stream).poll_flush(context)?.is_pending() {
            return Ok(false);
        }
        output.batch.clear();
        (output.written, output.sealed, output.yielded) = (0, false, false);
        Ok(true)
    }
}
