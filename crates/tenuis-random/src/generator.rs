//! The generator and its saved state.

use rand_core::{Infallible, SeedableRng, TryRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use tenuis_core::device::Key;
use tenuis_core::{Result, ensure, error};

use crate::stream::{Purpose, derive};

/// A source of random arrays, for any device. It is not for secrets.
///
/// What it draws depends only on its seed and on how many draws it has made before, whatever their
/// sizes. It is also a [`rand_core`] generator, whose words leave its draws of arrays unchanged.
///
/// ```
/// use tenuis_random::{Generator, normal};
///
/// let mut generator = Generator::new(7);
/// let saved = generator.to_bytes();
/// let noise = generator.sample(&normal(0.0, 1.0), [2, 3])?;
/// assert_eq!(Generator::from_bytes(&saved)?.sample(&normal(0.0, 1.0), [2, 3])?, noise);
/// # Ok::<(), tenuis_core::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Generator {
    seed: Key,
    draws: u64,
    words: Xoshiro256PlusPlus,
}

const MAGIC: &[u8; 12] = b"tenuisrandom";
const VERSION: u32 = 1;

impl Generator {
    /// A generator that always gives the same numbers for this seed. Neighbouring seeds are as
    /// unrelated as any others.
    pub fn new(seed: u64) -> Self {
        Self::from_seed(u128::from(seed).to_le_bytes())
    }

    /// A generator seeded by the operating system.
    ///
    /// # Errors
    /// [`Io`](tenuis_core::ErrorKind::Io) if the system has no entropy to give.
    pub fn from_entropy() -> Result<Self> {
        let mut seed = [0; 16];
        getrandom::fill(&mut seed)
            .map_err(|cause| error!(Io, "the system gives no entropy ({cause}); set a seed"))?;
        Ok(Self::from_seed(seed))
    }

    /// A new generator, independent of this one and of all others split from it. It counts as a
    /// draw.
    #[must_use]
    pub fn split(&mut self) -> Self {
        Self::child(self.next_key())
    }

    /// The generator that a draw's key stands for.
    #[doc(hidden)]
    pub fn child(key: Key) -> Self {
        Self::from_seed(key_bytes(derive(key, Purpose::Child, 0)))
    }

    /// The state, which every later release of tenuis can read.
    pub fn to_bytes(&self) -> Vec<u8> {
        let (version, draws) = (VERSION.to_le_bytes(), self.draws.to_le_bytes());
        [&MAGIC[..], &version, &key_bytes(self.seed), &draws, &self.words.state()].concat()
    }

    /// The generator whose state [`to_bytes`](Self::to_bytes) saved.
    ///
    /// # Errors
    /// [`Parse`](tenuis_core::ErrorKind::Parse) for other bytes, and
    /// [`Unsupported`](tenuis_core::ErrorKind::Unsupported) for a later version of the format.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let mut rest = bytes
            .strip_prefix(MAGIC)
            .ok_or_else(|| error!(Parse, "these bytes are not the state of a tenuis generator"))?;
        let version = u32::from_le_bytes(take(&mut rest)?);
        ensure!(
            version == VERSION,
            Unsupported,
            "the generator's state has version {version}, and this release reads version {VERSION}; \
             upgrade tenuis"
        );
        let (seed, draws, words) = (take(&mut rest)?, take(&mut rest)?, take(&mut rest)?);
        ensure!(rest.is_empty(), Parse, "{} stray bytes follow the generator's state", rest.len());
        Ok(Self {
            draws: u64::from_le_bytes(draws),
            words: Xoshiro256PlusPlus::from_seed(words),
            ..Self::from_seed(seed)
        })
    }

    /// The key of the next draw.
    #[doc(hidden)]
    pub fn next_key(&mut self) -> Key {
        if let Some(ahead) = crate::trial::count_draw() {
            return derive(self.seed, Purpose::Draw, self.draws.wrapping_add(ahead));
        }
        let key = derive(self.seed, Purpose::Draw, self.draws);
        self.draws = self.draws.wrapping_add(1);
        key
    }
}

fn take<const N: usize>(bytes: &mut &[u8]) -> Result<[u8; N]> {
    let head;
    (head, *bytes) = bytes
        .split_first_chunk()
        .ok_or_else(|| error!(Parse, "the generator's state is cut short"))?;
    Ok(*head)
}

fn key_bytes(key: Key) -> [u8; 16] {
    bytemuck::cast(key.map(u32::to_le_bytes))
}

impl SeedableRng for Generator {
    type Seed = [u8; 16];

    fn from_seed(seed: Self::Seed) -> Self {
        let seed = bytemuck::cast::<_, [[u8; 4]; 4]>(seed).map(u32::from_le_bytes);
        let state = [0, 1].map(|half| key_bytes(derive(seed, Purpose::Words, half)));
        Self { seed, draws: 0, words: Xoshiro256PlusPlus::from_seed(bytemuck::cast(state)) }
    }

    fn seed_from_u64(seed: u64) -> Self {
        Self::new(seed)
    }
}

impl TryRng for Generator {
    type Error = Infallible;

    #[inline]
    fn try_next_u32(&mut self) -> Result<u32, Infallible> {
        self.words.try_next_u32()
    }

    #[inline]
    fn try_next_u64(&mut self) -> Result<u64, Infallible> {
        self.words.try_next_u64()
    }

    fn try_fill_bytes(&mut self, bytes: &mut [u8]) -> Result<(), Infallible> {
        self.words.try_fill_bytes(bytes)
    }
}

#[cfg(feature = "serde")]
impl serde::Serialize for Generator {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(&self.to_bytes())
    }
}

#[cfg(feature = "serde")]
impl<'de> serde::Deserialize<'de> for Generator {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let bytes: Vec<u8> = serde_bytes::deserialize(deserializer)?;
        Self::from_bytes(&bytes).map_err(serde::de::Error::custom)
    }
}
