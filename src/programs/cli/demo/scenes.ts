import { approval } from "./approval.js"
import { fixTest } from "./fixTest.js"
import { hookGuard } from "./hookGuard.js"
import { mcp } from "./mcp.js"
import { planAndSkill } from "./planAndSkill.js"
import { sandbox } from "./sandbox.js"
import { ownPlugin } from "./ownPlugin.js"
import type { Scene } from "./Scene.js"
import { undo } from "./undo.js"
import { webhook } from "./webhook.js"

/** In the order of the tour. */
export const scenes: ReadonlyArray<Scene> = [
  fixTest,
  undo,
  ownPlugin,
  sandbox,
  approval,
  planAndSkill,
  mcp,
  hookGuard,
  webhook
]
