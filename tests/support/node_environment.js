// Emscripten hides Node's environment from getenv.
Module.preRun = () => Object.assign(ENV, process.env);
