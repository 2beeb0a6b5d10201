//! `GET /v1/workflows`.

use axum::{Json, extract::State};
use dalsegno_core::Schema;
use serde::Serialize;
use utoipa::ToSchema;

use crate::{
    api::{
        ApiError, Shared,
        http::{
            auth::{Auth, Read},
            extract::Query,
            page::{Page, PageQuery},
        },
    },
    registry::Agent,
};

#[derive(Serialize, ToSchema)]
#[schema(as = Workflow)]
pub struct WorkflowView {
    name: String,
    /// What a task started now gets as `agent_version`.
    version: String,
    description: String,
    /// What its input must match.
    #[schema(value_type = Option<Object>)]
    parameters: Option<Schema>,
    stages: Vec<StageView>,
}

#[derive(Serialize, ToSchema)]
#[schema(as = WorkflowStage)]
struct StageView {
    id: String,
    /// Every stage that must end first, directly or not.
    needs: Vec<String>,
    /// One of these four is set.
    tool: Option<String>,
    agent: Option<String>,
    model: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    script: Option<String>,
}

fn view(name: &str, Agent { definition, version, agent_spec, .. }: &Agent) -> Option<WorkflowView> {
    let workflow = agent_spec.workflow.as_ref()?;
    let stages = workflow.stages.iter().map(|stage| {
        let sub_agent = agent_spec.tool(&stage.tool).and_then(|tool| tool.sub_agent.as_ref());
        let model = sub_agent.and_then(|it| Some(it.own_spec.as_ref()?.model.name.clone()));
        let tool = definition.tools.contains(&stage.tool).then(|| stage.tool.clone());
        let agent = sub_agent.filter(|_| model.is_none() && tool.is_none()).map(|it| it.agent.clone());
        let script = agent_spec.tool(&stage.tool).and_then(|tool| tool.script.as_ref()?.text.clone());
        StageView { id: stage.id.clone(), needs: stage.needs.clone(), tool, agent, model, script }
    });
    Some(WorkflowView {
        name: name.to_owned(),
        version: version.clone(),
        description: definition.description.clone(),
        parameters: workflow.parameters.clone(),
        stages: stages.collect(),
    })
}

/// List workflows
#[utoipa::path(get, path = "/v1/workflows", tag = "agents", security(("key" = ["read"])), params(PageQuery),
    responses((status = 200, description = "A page of workflows, by name", body = Page<WorkflowView>)))]
pub async fn list_workflows(
    State(app): Shared,
    principal: Auth<Read>,
    Query(page): Query<PageQuery>,
) -> Result<Json<Page<WorkflowView>>, ApiError> {
    let registry = app.runtime.registry();
    let workflows = registry.agents.workflows(Some(&principal.tenant));
    let views = workflows.filter(|(name, _)| *name > page.after()).filter_map(|(name, workflow)| view(name, workflow));
    Ok(Json(Page::of(views, page.limit()?)))
}
