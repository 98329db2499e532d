export * as FakeApproval from "./layers/approval/FakeApproval.js"
export * as FakeAttachments from "./layers/attachments/MemoryAttachments.js"
export * as ScriptedModel from "./layers/models/ScriptedModel.js"
export * as FakeSessionStore from "./layers/store/MemoryStore.js"
