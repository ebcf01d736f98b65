const { key, to } = document.body.dataset;
localStorage.setItem("key", key);
location.replace(to);
