// By the `code` of a diagnosis.

/** @type {Record<string, { message: string, remedy: string }>} */
export const findings = {
  no_tool_used: {
    message: "模型没有使用任何工具就作了回答，因此本任务中没有内容能支持它。",
    remedy: "如果它本该查询，请在工具描述或指令中写明何时使用该工具。",
  },
  repeated_calls: {
    message: "模型重复请求了已经请求过的内容。",
    remedy: "请确认结果包含所需的内容，或明确说明没有。用于轮询的工具请设置 `repeatable`。",
  },
  refused_arguments: {
    message: "有调用因参数不合要求而被拒绝。",
    remedy: "请在参数描述中给出正确取值的示例，或简化 Schema。",
  },
  repaired_arguments: {
    message: "有调用的参数经修复后才能使用。",
    remedy: "这些调用仍然执行了。如果经常发生，请换用针对工具调用训练过的模型。",
  },
  unknown_tool: {
    message: "模型调用了智能体没有的工具。",
    remedy: "请为智能体添加该工具，或从指令中删去对它的提及。",
  },
  failing_tool: {
    message: "有工具调用失败。",
    remedy: "可用 `dalsegno check --live` 检查它的服务。如果问题出在模型给的参数，请在工具描述中说明。",
  },
  limit_reached: {
    message: "任务因触及限制而停止。",
    remedy: "如果每一步都有用，请提高限制；否则请看其他诊断，了解步骤花在了哪里。",
  },
  model_trouble: {
    message: "对模型的请求失败，或它的回复无法使用。",
    remedy: "请为模型设置 `limits`，或为智能体设置 `fallback_models`。回复被截断时，请提高 `max_output_tokens`。",
  },
  context_growth: {
    message: "工具的结果使上下文大幅增长。",
    remedy: "请让这些工具少返回一些内容，或调低 `max_result_chars` 或 `context.max_tokens`。",
  },
  tokens: {
    message: "Token 的去向。",
    remedy: "输入占多数时，减少步骤、工具和指令最省；输出占多数时，请要求更短的回答或更少的推理。",
  },
  time: {
    message: "时间的去向。",
    remedy: "模型慢，可设置更快的 `routine_model`；工具慢，可设置 `cache_seconds`；其余时间在等待人工、子任务或空闲的工作线程。",
  },
};
