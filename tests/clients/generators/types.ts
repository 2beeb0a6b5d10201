// What once needed a cast. It is only compiled.
import createClient from "openapi-fetch";
import type { components, paths, webhooks } from "./api.js";

const api = createClient<paths, "application/json">();

export async function requests(id: string) {
  const output_schema = { type: "object", properties: { total: { type: "number" } } };
  await api.POST("/v1/tasks", { body: { agent: "demo", input: "Hello", output_schema, metadata: { shop: 7 } } });
  await api.GET("/v1/tasks", { params: { query: { metadata: { shop: "7" } } } });
  await api.POST("/v1/schedules", { body: { cron: "@daily", agent: "demo", input: "Hello" } });
  const params = { path: { id, action_id: id } };
  await api.POST("/v1/tasks/{id}/actions/{action_id}", { params, body: { decision: "approve", arguments: { amount: 3 } } });
  // @ts-expect-error A decision must say what it is.
  await api.POST("/v1/tasks/{id}/actions/{action_id}", { params, body: {} });
}

export const toolOf = (event: components["schemas"]["EventData"]) => (event.type === "tool.started" ? event.tool : undefined);

type Delivered<Type extends keyof webhooks> = webhooks[Type]["post"]["requestBody"]["content"]["application/json"];
export const askedTool = (body: Delivered<"action.required">): string => body.data.action.tool;
export const failedRows = (body: Delivered<"batch.completed">): number => body.data.counts.failed;
