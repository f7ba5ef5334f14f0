//! An image that goes with a request.

use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine};
use imagesize::ImageType;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::text::{MIB, read_bytes};
use crate::workspace::Content;

/// No provider takes more in one request without an upload.
pub const LARGEST_IMAGES: u64 = 20 * MIB;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum ImageFormat {
    Png,
    Jpeg,
    Gif,
    Webp,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Image {
    /// Its path in an agent's workspace.
    pub name: String,
    pub path: PathBuf,
    pub digest: String,
    pub format: ImageFormat,
    pub bytes: u64,
    /// Its width and height.
    pub pixels: [u64; 2],
    /// Its bytes in base64, only while it is being sent.
    #[serde(skip)]
    pub data: String,
}

fn digest(bytes: &[u8]) -> String {
    hex::encode(&Sha256::digest(bytes)[..16])
}

impl Image {
    /// The error completes the words "the image NAME, which".
    pub fn read(name: String, path: &Path) -> Result<Self, String> {
        if path.metadata().is_ok_and(|facts| facts.len() > LARGEST_IMAGES) {
            return Err(format!("is over the limit of {} MiB", LARGEST_IMAGES / MIB));
        }
        let bytes = read_bytes(path, LARGEST_IMAGES).map_err(|error| format!("cannot be read: {error}"))?;
        let (format, size) = match (imagesize::image_type(&bytes), imagesize::blob_size(&bytes)) {
            (Ok(ImageType::Png), Ok(size)) => (ImageFormat::Png, size),
            (Ok(ImageType::Jpeg), Ok(size)) => (ImageFormat::Jpeg, size),
            (Ok(ImageType::Gif), Ok(size)) => (ImageFormat::Gif, size),
            (Ok(ImageType::Webp), Ok(size)) => (ImageFormat::Webp, size),
            _ if bytes.starts_with(b"version https://git-lfs") => {
                return Err("is only a pointer; run `git lfs pull`".into());
            }
            _ => return Err("is no PNG, JPEG, GIF or WebP image".into()),
        };
        let pixels = [size.width as u64, size.height as u64];
        Ok(Self {
            name,
            path: path.into(),
            digest: digest(&bytes),
            format,
            bytes: bytes.len() as u64,
            pixels,
            data: String::new(),
        })
    }

    /// With its `data`. It fails if the file is no longer the one that was read.
    pub fn loaded(&self) -> Result<Self, String> {
        let bytes = read_bytes(&self.path, LARGEST_IMAGES).ok().filter(|bytes| digest(bytes) == self.digest);
        let bytes = bytes
            .ok_or_else(|| format!("the image {} has changed or gone since the command began", self.path.display()))?;
        Ok(Self { data: BASE64_STANDARD.encode(bytes), ..self.clone() })
    }

    pub fn media_type(&self) -> String {
        format!("image/{}", self.format)
    }

    pub fn data_url(&self) -> String {
        format!("data:{};base64,{}", self.media_type(), self.data)
    }

    pub fn as_file(&self) -> (String, Content) {
        (self.name.clone(), Content::Copy { from: self.path.clone(), digest: self.digest.clone() })
    }

    /// As Anthropic counts, which is about what the others do. All scale a large image down.
    pub fn likely_tokens(&self) -> u64 {
        (self.pixels[0].saturating_mul(self.pixels[1]) / 750).min(1_600)
    }

    /// Some models take a token for each 16 by 16 pixels, and some nearly 3,000 for any image.
    pub fn most_tokens(&self) -> u64 {
        (3_000 + self.pixels[0].saturating_mul(self.pixels[1]) / 256).min(20_000)
    }
}
