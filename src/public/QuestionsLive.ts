export { layer } from "../layers/questions/QuestionsLive.js"
