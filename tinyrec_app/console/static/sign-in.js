import { send } from "./api.js";

const form = document.querySelector("form");
form.addEventListener("submit", async (event) => {
  event.preventDefault();
  try {
    await send("POST", "console/session", { token: form.elements.token.value });
    location.reload();
  } catch (error) {
    form.querySelector(".error").textContent = error.message;
    form.elements.token.select();
  }
});
