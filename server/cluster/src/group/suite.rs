//! openraft's own tests of a log store and a state machine, on ours.
//!
//! Raft never leaves a gap in a log, and ours refuses one. The cases that begin to append at index
//! 1 or 2 are therefore given the entries before that.
//!
//! `transfer_snapshot` cannot apply: it installs the very object that the leader has built, where
//! ours is an offer that the follower has to download first. The simulation does that.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use nostos_engine::IndexOptions;
use nostos_engine::log::Position;
use nostos_engine::replica::{Attachment, Replica};
use nostos_oracle::disk::SimulatedDisk;
use nostos_wire::BoxFuture;
use openraft::StorageError;
use openraft::storage::RaftLogStorageExt;
use openraft::testing::log::StoreBuilder;

use super::types::load;
use super::{LogStore, Machine, State, Types};
use crate::{Host, Work, Workers};

type Suite = openraft::testing::log::Suite<Types, LogStore, Machine, Prefix, ()>;

struct Inline;

impl Workers for Inline {
    fn block(&self, work: Work<()>) {
        work();
    }

    fn search(
        &self,
        _: Duration,
        work: Work<nostos_api::Result<Vec<u8>>>,
    ) -> BoxFuture<'static, nostos_api::Result<Vec<u8>>> {
        Box::pin(async { work() })
    }
}

/// Makes an empty replica whose log has this many blank entries.
struct Prefix(u64);

impl StoreBuilder<Types, LogStore, Machine> for Prefix {
    async fn build(&self) -> Result<((), LogStore, Machine), StorageError<Types>> {
        let (mut options, folder) = (IndexOptions::default(), Path::new("/replica"));
        (options.disk, options.background) = (Arc::new(SimulatedDisk::new(0)), false);
        let state = State::default().to_json();
        Replica::create(&options.disk, folder, Position::default(), Arc::default(), state).unwrap();
        let host = Host { options, workers: Arc::new(Inline), seed: 0 };
        let machine = Machine::open(&host, folder, None).unwrap();
        let mut log = machine.log().clone();
        for index in 1..=self.0 {
            log.blocking_append(load((Position { term: 0, index }, Default::default()))).await?;
        }
        Ok(((), log, machine))
    }
}

macro_rules! cases {
    ($($prefix:literal: $($case:ident)*;)*) => {$($(
        #[tokio::test(start_paused = true)]
        async fn $case() {
            let ((), log, machine) = Prefix($prefix).build().await.unwrap();
            Suite::$case(log, machine).await.unwrap();
        }
    )*)*};
}

cases! {
    0:
    last_membership_in_log_initial get_membership_initial get_membership_from_empty_log_and_sm
    get_initial_state_without_init get_initial_state_membership_from_empty_log_and_sm
    get_initial_state_membership_from_log_insm_is_smaller get_initial_state_with_state
    get_initial_state_last_log_gt_sm get_initial_state_log_ids save_vote get_log_entries
    limited_get_log_entries leader_bounded_stream entries_stream try_get_log_entry
    log_reader_reads_new_entries initial_logs get_log_state get_log_id last_id_in_log
    last_applied_state purge_logs_upto_0 purge_logs_upto_5 purge_logs_upto_20 delete_logs_after_11
    delete_logs_after_5 delete_logs_after_0 delete_logs_after_none append_to_log snapshot_meta
    snapshot_meta_optional apply_single apply_multiple;
    1:
    last_membership_in_log last_membership_in_log_multi_step get_membership_from_log_and_empty_sm
    get_membership_from_log_le_sm_last_applied get_membership_from_log_gt_sm_last_applied_1
    get_membership_from_log_gt_sm_last_applied_2
    get_initial_state_membership_from_sm_inlog_is_smaller
    get_initial_state_last_log_lt_sm_past_snapshot get_initial_state_sm_lt_purged;
    2:
    get_initial_state_last_log_lt_sm get_initial_state_inverted_log_order
    get_initial_state_conflict_at_same_index get_initial_state_re_apply_committed;
}
