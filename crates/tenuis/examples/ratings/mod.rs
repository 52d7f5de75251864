//! Reading a table of ratings, for `recommend`.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::{Result, anyhow, bail, ensure};
use tenuis::io::ids::Ids;
use tenuis::io::records::{Column, ReadOptions, Records};
use tenuis::prelude::*;

const BATCH_ROWS: usize = 1 << 16;

#[derive(clap::Args)]
pub(crate) struct Input {
    /// CSV, TSV, lines of `user::item::rating`, or Parquet. Text may end in .gz, .bz2 or .xz
    pub(crate) file: PathBuf,
    /// The column of the users, by name or by number from 1 [default: the first]
    #[arg(long, value_name = "COLUMN")]
    user: Option<String>,
    /// The column of the items [default: the second]
    #[arg(long, value_name = "COLUMN")]
    item: Option<String>,
    /// The column of the ratings [default: the third]
    #[arg(long, value_name = "COLUMN")]
    rating: Option<String>,
    /// Whether the first line names the columns, where the file leaves a doubt
    #[arg(long)]
    header: Option<bool>,
    /// A rating like 3,125 is a little more than three
    #[arg(long)]
    decimal_comma: bool,
    /// Quotes are ordinary text
    #[arg(long)]
    no_quotes: bool,
}

impl Input {
    /// The user and the item of each rating in turn, like `user 7` and `item 7`, and the ratings.
    pub(crate) fn read(&self) -> Result<(Ids, Vec<f32>)> {
        self.read_batches().map_err(|error| anyhow!(with_flags(&format!("{error:#}"))))
    }

    fn read_batches(&self) -> Result<(Ids, Vec<f32>)> {
        let (mut ids, mut values, file) = (Ids::default(), Vec::new(), self.file.display());
        for batch in self.options().batches(&self.file, BATCH_ROWS)? {
            let batch = batch?;
            let [user, item, rating] = self.columns(&batch)?;
            let (users, items) = (batch.ids(user)?, batch.ids(item)?);
            let ratings = batch.numbers_or(rating, DType::F32, f32::NAN)?.to_vec::<f32>()?;
            for (row, ((user_id, item_id), value)) in
                users.iter().zip(items.iter()).zip(ratings).enumerate()
            {
                let gaps = [
                    (user, user_id.is_empty()),
                    (item, item_id.is_empty()),
                    (rating, value.is_nan()),
                ];
                if let Some((column, _)) = gaps.into_iter().find(|&(_, is_gap)| is_gap) {
                    bail!("{file}: {}: the value is missing", batch.place(row, column)?);
                }
                ensure!(
                    value.is_finite(),
                    "{file}: {}: {value} is not a rating",
                    batch.place(row, rating)?
                );
                ids.push(&["user ", user_id].concat())?;
                ids.push(&["item ", item_id].concat())?;
                values.push(value);
            }
        }
        Ok((ids, values))
    }

    fn flags(&self) -> [Option<&str>; 3] {
        [&self.user, &self.item, &self.rating].map(Option::as_deref)
    }

    fn options(&self) -> ReadOptions {
        let mut options = ReadOptions::new().quotes(!self.no_quotes);
        let is_named = self.flags().into_iter().flatten().any(|flag| position(flag).is_none());
        if let Some(header) = self.header.or(is_named.then_some(true)) {
            options = options.header(header);
        }
        if self.decimal_comma { options.decimal_comma(true) } else { options }
    }

    /// The positions of the user, the item and the rating.
    fn columns(&self, table: &Records) -> Result<[usize; 3]> {
        let (names, file) = (Vec::from_iter(table.names()), self.file.display());
        ensure!(
            names.len() >= 3,
            "{file}: it has {} columns, not user, item and rating",
            names.len()
        );
        // pandas and R write the numbers of the rows first, under no name.
        let first = usize::from(names.len() > 3 && names[0].is_empty() && !names[1].is_empty());
        let mut columns = [first, first + 1, first + 2];
        for (column, flag) in columns.iter_mut().zip(self.flags()) {
            if let Some(flag) = flag {
                *column = table.position(position(flag).map_or(flag.into(), Column::from))?;
            }
        }
        let [user, item, rating] = columns;
        ensure!(
            user != item && item != rating && rating != user,
            "{file}: --user, --item and --rating need three different columns"
        );
        Ok(columns)
    }
}

fn position(flag: &str) -> Option<usize> {
    Some(flag.parse::<NonZeroUsize>().ok()?.get() - 1)
}

/// The library names its options, for which this program has flags.
fn with_flags(message: &str) -> String {
    message
        .replace("`ReadOptions::header`", "--header true or --header false")
        .replace("`ReadOptions::header(true)`", "--header true")
        .replace("`ReadOptions::decimal_comma(true)`", "--decimal-comma")
        .replace("`ReadOptions::quotes(false)`", "--no-quotes")
}
