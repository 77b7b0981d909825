//! `ibv_devinfo`, with or without `-v`. It names each RDMA device, and gives no address.

mod parse;

use std::borrow::Cow;

use super::format::{Format, Spot, beside_gpus};
use crate::evidence::Account;
use crate::model::{Error, ImportKind, Text};
use crate::redact::Redactor;

#[derive(Debug)]
pub(super) struct IbvDevinfo;

impl Format for IbvDevinfo {
    fn kind(&self) -> ImportKind {
        ImportKind::IbvDevinfo
    }

    fn spots(&self) -> &'static [Spot] {
        &[Spot::Text]
    }

    fn read(&self, text: &str) -> Result<Vec<Account>, Error> {
        let Some(listing) = parse::parse(text) else { return Ok(Vec::new()) };
        Ok(vec![Account {
            nics: Some(listing.nics.into_iter().map(Into::into).collect()),
            partial: listing.shortfall.map(Text::new),
            ..beside_gpus("the saved ibv_devinfo output")
        }])
    }

    fn cut(&self, text: &str, _processes: bool) -> String {
        rewrite(text, &mut str::to_owned)
    }

    fn redact(&self, text: &str, redactor: &mut Redactor) -> String {
        rewrite(text, &mut |name| redactor.rdma_device(name))
    }

    fn without_cut_line<'a>(&self, text: &'a str) -> Cow<'a, str> {
        parse::without_cut_line(text).into()
    }

    fn program(&self) -> Option<&'static str> {
        Some("ibv_devinfo")
    }
}

/// The lines that are read, and so no GUID. `rename` gives the name under which a device is kept.
fn rewrite(text: &str, rename: &mut dyn FnMut(&str) -> String) -> String {
    let mut out = String::new();
    for (key, value) in parse::fields(text) {
        let value = if key == parse::DEVICE { rename(value) } else { value.into() };
        out += &format!("{key}:\t{value}\n");
    }
    out
}
