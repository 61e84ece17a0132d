//! What a job did, and checks of that.

use std::process::ExitStatus;

#[must_use]
pub struct Outcome {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
    /// What is left in the working directory, the temporary directory and `/dev/shm`.
    pub files: Vec<String>,
    /// All of it, for a failed check to show.
    pub(super) account: String,
}

impl Outcome {
    #[track_caller]
    pub fn check(&self, holds: bool, complaint: &str) -> &Self {
        assert!(holds, "{complaint}\n{}", self.account);
        self
    }

    #[track_caller]
    fn left_no_file(&self) -> &Self {
        self.check(self.files.is_empty(), &format!("files are left: {:?}", self.files))
    }

    /// Status 0, and no file left.
    #[track_caller]
    pub fn succeeded(&self) -> &Self {
        self.check(self.status.success(), "the job failed").left_no_file()
    }

    /// It succeeded with nothing on standard error.
    #[track_caller]
    pub fn was_clean(&self) -> &Self {
        self.succeeded().check(self.stderr.is_empty(), "standard error is not empty")
    }

    /// It was clean, and its program found its answer right. A launcher may pass on other PEs' lines after PE 0's.
    #[track_caller]
    pub fn verified(&self) -> &Self {
        self.was_clean().check(self.count_lines("verified") == 1, "there is not one line `verified`")
    }

    /// Another status than 0, and no file left.
    #[track_caller]
    pub fn failed(&self) -> &Self {
        self.check(!self.status.success(), "the job succeeded").left_no_file()
    }

    #[track_caller]
    pub fn has_status(&self, code: i32) -> &Self {
        self.check(self.status.code() == Some(code), &format!("the status is not {code}"))
    }

    /// How many lines of standard output are `line`.
    pub fn count_lines(&self, line: &str) -> usize {
        self.stdout.lines().filter(|&other| other == line).count()
    }

    #[track_caller]
    pub fn printed(&self, text: &str) -> &Self {
        self.check(self.stdout.contains(text), &format!("standard output lacks {text:?}"))
    }

    /// A line of a report ends with a place in `source`, and `code` is on that line of it.
    #[track_caller]
    pub fn names_line(&self, report: &str, source: &str, code: &str) -> &Self {
        let number =
            report.rsplit_once(".rs:").and_then(|(_, place)| place.split(':').next()?.parse::<usize>().ok());
        let line = number.and_then(|number| source.lines().nth(number - 1));
        self.check(
            line.is_some_and(|line| line.contains(code)),
            &format!("{report:?} does not point at {code:?}"),
        )
    }

    /// For each start and code, a line of standard error has that start, and names the line of `source` with that code.
    #[track_caller]
    pub fn names_lines(&self, source: &str, lines: &[(&str, &str)]) -> &Self {
        for (start, code) in lines {
            let line = self.stderr.lines().find(|line| line.starts_with(start));
            self.check(line.is_some(), &format!("no line starts with {start:?}"));
            self.names_line(line.unwrap(), source, code);
        }
        self
    }

    /// Standard error has these, and the runtime wrote `count` reports in all.
    #[track_caller]
    pub fn reported(&self, count: usize, texts: &[&str]) -> &Self {
        for text in texts {
            self.check(self.stderr.contains(text), &format!("standard error lacks {text:?}"));
        }
        let found = self.stderr.matches("pgas: ").count();
        self.check(found == count, &format!("there are {found} reports, not {count}"))
    }
}
