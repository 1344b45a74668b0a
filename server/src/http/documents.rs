//! The handlers that write documents, and get them by id.

use nostos_api::{Object, Reply, Result, Verb};

use super::call::Call;
use super::groups::write;

pub(super) async fn put(call: Call) -> Result<Reply> {
    write(call, Verb::Index).await
}

pub(super) async fn create(call: Call) -> Result<Reply> {
    write(call, Verb::Create).await
}

pub(super) async fn update(call: Call) -> Result<Reply> {
    write(call, Verb::Update).await
}

pub(super) async fn delete(call: Call) -> Result<Reply> {
    write(call, Verb::Delete).await
}

pub(super) async fn bulk(call: Call) -> Result<Reply> {
    call.blocking(|call| nostos_api::bulk(&call.scope, &call.index, &call.params, &call.body)).await
}

pub(super) async fn get(call: Call) -> Result<Reply> {
    Object::body(&call.body)?.finish()?;
    call.blocking(|call| nostos_api::get(&call.scope, &call.index, &call.id, &call.params)).await
}

pub(super) async fn get_source(call: Call) -> Result<Reply> {
    Object::body(&call.body)?.finish()?;
    call.blocking(|call| nostos_api::get_source(&call.scope, &call.index, &call.id, &call.params))
        .await
}

pub(super) async fn get_many(call: Call) -> Result<Reply> {
    call.blocking(|call| nostos_api::get_many(&call.scope, &call.index, &call.params, &call.body))
        .await
}
