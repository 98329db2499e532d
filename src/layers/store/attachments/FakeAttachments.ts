import * as Layer from "effect/Layer"
import { Attachments, type StoredImage } from "../../../services/Attachments.js"
import type { Settings } from "../../../services/Settings.js"
import * as MemoryAttachments from "./MemoryAttachments.js"

export interface FakeAttachments {
  /** Every host that is given it shares the images, so a test can restart its host. */
  readonly layer: Layer.Layer<Attachments, never, Settings>
  /** By attachment id. */
  readonly images: ReadonlyMap<string, StoredImage>
}

/** Images in memory, admitted by the real checks. */
export const make = (): FakeAttachments => {
  const images = new Map<string, StoredImage>()
  return { layer: Layer.effect(Attachments, MemoryAttachments.make(images, new Set())), images }
}
