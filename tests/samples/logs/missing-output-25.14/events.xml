<c>
    <a n="Proc"><i>0</i></a>
    <a n="MyType"><s>SubmitEvent</s></a>
    <a n="Cluster"><i>1</i></a>
    <a n="Subproc"><i>0</i></a>
    <a n="EventTime"><s>2026-12-25T06:59:31.793</s></a>
    <a n="SubmitHost"><s>&lt;127.0.0.1:33589?addrs=127.0.0.1-33589&amp;alias=ap.example.net&gt;</s></a>
    <a n="EventTypeNumber"><i>0</i></a>
</c>
<c>
    <a n="Host"><s>&lt;127.0.0.1:38913?addrs=127.0.0.1-38913&amp;alias=wn1.example.net&gt;</s></a>
    <a n="Proc"><i>0</i></a>
    <a n="Type"><i>2</i></a>
    <a n="MyType"><s>FileTransferEvent</s></a>
    <a n="Cluster"><i>1</i></a>
    <a n="Subproc"><i>0</i></a>
    <a n="EventTime"><s>2026-12-25T06:59:32.883</s></a>
    <a n="EventTypeNumber"><i>40</i></a>
</c>
<c>
    <a n="Proc"><i>0</i></a>
    <a n="Type"><i>3</i></a>
    <a n="MyType"><s>FileTransferEvent</s></a>
    <a n="Cluster"><i>1</i></a>
    <a n="Subproc"><i>0</i></a>
    <a n="EventTime"><s>2026-12-25T06:59:32.889</s></a>
    <a n="EventTypeNumber"><i>40</i></a>
</c>
<c>
    <a n="Proc"><i>0</i></a>
    <a n="MyType"><s>ExecuteEvent</s></a>
    <a n="Cluster"><i>1</i></a>
    <a n="Subproc"><i>0</i></a>
    <a n="SlotName"><s>slot1_1@wn1.example.net</s></a>
    <a n="EventTime"><s>2026-12-25T06:59:32.894</s></a>
    <a n="ExecuteHost"><s>&lt;127.0.0.1:46263?addrs=127.0.0.1-46263&amp;alias=wn1.example.net&gt;</s></a>
    <a n="ExecuteProps"><c>
        <a n="Cpus"><i>1</i></a>
        <a n="Disk"><i>1024</i></a>
        <a n="GPUs"><i>0</i></a>
        <a n="Memory"><i>128</i></a>
        <a n="CondorScratchDir"><s>/srv/pool/wn1/execute/dir_29796/scratch</s></a>
    </c></a>
    <a n="EventTypeNumber"><i>1</i></a>
</c>
<c>
    <a n="Proc"><i>0</i></a>
    <a n="Size"><i>2500</i></a>
    <a n="MyType"><s>JobImageSizeEvent</s></a>
    <a n="Cluster"><i>1</i></a>
    <a n="Subproc"><i>0</i></a>
    <a n="EventTime"><s>2026-12-25T06:59:33.901</s></a>
    <a n="MemoryUsage"><i>2</i></a>
    <a n="EventTypeNumber"><i>6</i></a>
    <a n="ResidentSetSize"><i>1212</i></a>
</c>
<c>
    <a n="Proc"><i>0</i></a>
    <a n="Type"><i>5</i></a>
    <a n="MyType"><s>FileTransferEvent</s></a>
    <a n="Cluster"><i>1</i></a>
    <a n="Subproc"><i>0</i></a>
    <a n="EventTime"><s>2026-12-25T06:59:33.916</s></a>
    <a n="EventTypeNumber"><i>40</i></a>
</c>
<c>
    <a n="Proc"><i>0</i></a>
    <a n="Type"><i>6</i></a>
    <a n="MyType"><s>FileTransferEvent</s></a>
    <a n="Cluster"><i>1</i></a>
    <a n="Subproc"><i>0</i></a>
    <a n="EventTime"><s>2026-12-25T06:59:33.923</s></a>
    <a n="EventTypeNumber"><i>40</i></a>
</c>
<c>
    <a n="Proc"><i>0</i></a>
    <a n="Daemon"><s>starter</s></a>
    <a n="MyType"><s>RemoteErrorEvent</s></a>
    <a n="Cluster"><i>1</i></a>
    <a n="Subproc"><i>0</i></a>
    <a n="ErrorMsg"><s>STARTER at 127.0.0.1 failed to send file(s) to &lt;127.0.0.1:37847&gt;: |Error: 1 total failures: first failure: reading from file /srv/pool/wn1/execute/dir_29796/scratch/absent: (errno 2) No such file or directory; SHADOW failed to receive file(s) from &lt;127.0.0.1:42813&gt;</s></a>
    <a n="EventTime"><s>2026-12-25T06:59:33.924</s></a>
    <a n="ExecuteHost"><s>slot1_1@wn1.example.net</s></a>
    <a n="HoldReasonCode"><i>13</i></a>
    <a n="EventTypeNumber"><i>21</i></a>
    <a n="HoldReasonSubCode"><i>2</i></a>
</c>
<c>
    <a n="Proc"><i>0</i></a>
    <a n="MyType"><s>JobEvictedEvent</s></a>
    <a n="Reason"><s>Transfer output files failure at execution point slot1_1@wn1.example.net while sending files to access point ap. Details: 1 total failures: first failure: reading from file /srv/pool/wn1/execute/dir_29796/scratch/absent: (errno 2) No such file or directory</s></a>
    <a n="Cluster"><i>1</i></a>
    <a n="Subproc"><i>0</i></a>
    <a n="EventTime"><s>2026-12-25T06:59:33.950</s></a>
    <a n="SentBytes"><r>0.0</r></a>
    <a n="ReasonCode"><i>12</i></a>
    <a n="Checkpointed"><b v="f"/></a>
    <a n="ReasonSubCode"><i>2</i></a>
    <a n="ReceivedBytes"><r>0.0</r></a>
    <a n="RunLocalUsage"><s>Usr 0 00:00:00, Sys 0 00:00:00</s></a>
    <a n="RunRemoteUsage"><s>Usr 0 00:00:00, Sys 0 00:00:00</s></a>
    <a n="EventTypeNumber"><i>4</i></a>
    <a n="TerminatedNormally"><b v="f"/></a>
    <a n="TerminatedAndRequeued"><b v="f"/></a>
</c>
<c>
    <a n="Proc"><i>0</i></a>
    <a n="MyType"><s>JobHeldEvent</s></a>
    <a n="Cluster"><i>1</i></a>
    <a n="Subproc"><i>0</i></a>
    <a n="EventTime"><s>2026-12-25T06:59:33.964</s></a>
    <a n="HoldReason"><s>Transfer output files failure at execution point slot1_1@wn1.example.net while sending files to access point ap. Details: 1 total failures: first failure: reading from file /srv/pool/wn1/execute/dir_29796/scratch/absent: (errno 2) No such file or directory</s></a>
    <a n="HoldReasonCode"><i>12</i></a>
    <a n="EventTypeNumber"><i>12</i></a>
    <a n="HoldReasonSubCode"><i>2</i></a>
</c>
