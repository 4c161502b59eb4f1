//! Checks a change against the outlook, and says which operation carries it out.

use super::{
    lane::Lane,
    outlook::Draft,
    request::{Change, Outputs},
};
use crate::{
    Error, Result,
    format::{LogId, NewEntry, Offset, Op, Role},
};

fn end_of(draft: &Draft, lane: &Lane) -> Result<Offset> {
    let head = draft.head(lane.id).filter(|head| head.role == lane.role);
    let gone = if lane.role == Role::Log { Error::NoSuchLog } else { Error::Aborted };
    head.map(|head| head.end).ok_or_else(|| gone(lane.name.clone()))
}

fn delete(draft: &mut Draft, id: LogId) -> Op {
    draft.set_head(id, Role::Deleted, Offset(0));
    Op::Delete(id)
}

/// Takes the bytes out of an append.
pub(super) fn plan(
    change: &mut Change,
    draft: &mut Draft,
    outputs: &mut Outputs,
) -> Result<Option<Op>> {
    Ok(Some(match change {
        Change::Append { ticket, entry, expected_end, .. } => {
            let lane = &ticket.lane;
            if ticket.follows_failure() {
                return Err(Error::Aborted(lane.name.clone()));
            }

            let end = end_of(draft, lane)?;
            if let Some(expected) = expected_end.filter(|&expected| expected != end) {
                return Err(Error::EndMismatch { log: lane.name.clone(), expected, actual: end });
            }
            draft.set_head(lane.id, lane.role, end + entry.records.into());
            outputs.extend((lane.role == Role::Log).then_some(end.0));
            let data = std::mem::take(&mut entry.data);
            Op::Append(lane.id, NewEntry { data, ..entry.clone() })
        }
        Change::CreateLog { id, name, may_exist } => {
            if let Some(existing) = draft.named(Role::Log, name) {
                outputs.push(existing.0);
                return if *may_exist { Ok(None) } else { Err(Error::LogExists(name.clone())) };
            }
            draft.set_name(Role::Log, name, Some(*id));
            draft.set_head(*id, Role::Log, Offset(0));
            outputs.extend(may_exist.then_some(id.0));
            Op::CreateLog(*id, name.clone())
        }
        Change::Seal(lane) => {
            end_of(draft, lane)?;
            Op::Seal(lane.id)
        }
        Change::Trim(lane, before) => {
            let end = end_of(draft, lane)?;
            if *before > end {
                return Err(Error::PastEnd { log: lane.name.clone(), offset: *before, end });
            }
            Op::Trim(lane.id, *before)
        }
        Change::Skip(lane, to) => {
            if *to <= end_of(draft, lane)? {
                return Ok(None);
            }
            draft.set_head(lane.id, lane.role, *to);
            Op::Skip(lane.id, *to)
        }
        Change::Retain(lane, retention) => {
            end_of(draft, lane)?;
            draft.set_retention(lane.id, *retention);
            Op::Retain(lane.id, *retention)
        }
        Change::Expire { id, before, retention } => {
            let is_there = draft.head(*id).is_some_and(|head| head.role == Role::Log);
            if !is_there || draft.retention(*id) != Some(*retention) {
                return Ok(None);
            }
            outputs.push(before.0);
            Op::Trim(*id, *before)
        }
        Change::DeleteLog(lane) => {
            end_of(draft, lane)?;
            draft.set_name(Role::Log, &lane.name, None);
            delete(draft, lane.id)
        }
        Change::SetKey(change) => {
            if change.value.is_none() && draft.key(&change.key).is_none() {
                return Ok(None);
            }
            draft.set_key(change.key.clone(), change.value.clone());
            Op::SetKey(change.clone())
        }
        Change::ExpectKey(expected) => {
            if draft.key(&expected.key) != expected.value.as_ref() {
                return Err(Error::KeyMismatch { key: expected.key.clone() });
            }
            return Ok(None);
        }
        Change::StageBlob(id) => {
            draft.set_head(*id, Role::Staged, Offset(0));
            Op::StageBlob(*id)
        }
        Change::NameBlob { id, name, len } => {
            if !draft.head(*id).is_some_and(|head| head.role == Role::Staged && head.end.0 == *len)
            {
                return Err(Error::Aborted(name.clone()));
            }
            if draft.named(Role::Blob, name).is_some() {
                return Err(Error::BlobExists(name.clone()));
            }
            draft.set_name(Role::Blob, name, Some(*id));
            draft.set_head(*id, Role::Blob, Offset(*len));
            Op::NameBlob(*id, name.clone())
        }
        Change::DiscardBlob(id)
            if draft.head(*id).is_some_and(|head| head.role == Role::Staged) =>
        {
            delete(draft, *id)
        }
        Change::DeleteBlob(name) => {
            let id =
                draft.named(Role::Blob, name).ok_or_else(|| Error::NoSuchBlob(name.clone()))?;
            draft.set_name(Role::Blob, name, None);
            delete(draft, id)
        }
        Change::Fail(error) => return Err((**error).clone()),
        Change::DiscardBlob(_) | Change::Barrier => return Ok(None),
    }))
}
