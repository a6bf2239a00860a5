# The server, on a CPU. It needs a key, and keeps its models in the volume:
#   docker build -t citetrace .
#   docker run -p 8000:8000 -e CITETRACE_API_KEY -v citetrace:/cache citetrace --detector fast
FROM python:3.11-slim

# The CPU build of torch, which spares gigabytes of CUDA libraries.
RUN pip install --no-cache-dir torch --index-url https://download.pytorch.org/whl/cpu
COPY . /source
RUN pip install --no-cache-dir '/source[serve]' && useradd citetrace && install -d -o citetrace /cache

USER citetrace
ENV XDG_CACHE_HOME=/cache
VOLUME /cache
EXPOSE 8000
HEALTHCHECK --start-period=10m CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/ready')"]
ENTRYPOINT ["citetrace", "serve", "--host", "0.0.0.0"]
